"""The monthly job's part for faces or muzzles: each farm trains on its own confirmed close-ups."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from herdmark.herd import registry, turns
from herdmark.herd.farm import Farm
from herdmark.modalities import CloseUp
from herdmark.stores.tables import Turn
from herdmark.training import run
from herdmark.training.recipe import Recipe
from herdmark.training.taking_turns import TakingTurns


@dataclass(kw_only=True)
class MonthlyCloseUps(TakingTurns):
    modality: CloseUp
    recipe: Recipe
    rules: turns.Rules
    trainer: Callable[[Farm, run.Job], None]

    def run(self, farms: list[Farm]) -> dict[Farm, Turn]:
        """A farm that is not due has no turn: most have no close-ups at all."""
        for farm in farms:
            with self._failing_alone(farm):
                if self._begin(farm):
                    with self._counted(farm):
                        self._conclude(farm)
        return self._turns

    def _begin(self, farm: Farm) -> bool:
        with farm.reading() as books:
            last, new = turns.turns(books, self.modality)[-1:], turns.new_close_ups(books, self.modality)
        if last and last[0].state == "begun":
            self._turns[farm] = last[0]
            self._require_hope(last[0])
        elif new >= self.rules.min_close_ups:
            turn = Turn(farm_id=farm.id, modality=self.modality, month=turns.this_month(), state="begun")
            turn.new_crops = new
            with farm.writing() as books:
                self._turns[farm] = books.add(turn)
        return farm in self._turns

    def _conclude(self, farm: Farm) -> None:
        job = run.Job.prepared(farm, self.recipe, None)
        with farm.writing() as books:
            model = registry.begin(books, job.digest, self.recipe.model_dump(), job.data, job.marks)
        self._record(farm, model=model.number)
        if model.weights is None:
            self.trainer(farm, replace(job, number=model.number))
        verdict = run.judge(farm, run.course_of(self.recipe), model.number, job.held_out, [])
        self._note(farm, "promoted" if verdict.passed else "refused", str(verdict))

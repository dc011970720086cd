"""The job that keeps every farm's coat model current. Each step is recorded, so a killed job carries on."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import select

from herdmark.adapt.domain import Domain
from herdmark.errors import UnavailableError
from herdmark.herd import adaptations, registry, turns
from herdmark.herd.farm import Farm, FarmGoneError
from herdmark.stores.forms import Stores
from herdmark.stores.objects import MissingObjectError
from herdmark.stores.tables import Adaptation, FarmRow, Turn
from herdmark.training.adaptation import inputs, rollout, run
from herdmark.training.adaptation.joint import Joint
from herdmark.training.adaptation.recipe import AdaptRecipe
from herdmark.training.adaptation.stages import Source
from herdmark.training.cards import SIMULATOR
from herdmark.training.coats.course import CoatCourse
from herdmark.training.course import untracked
from herdmark.training.run import judge
from herdmark.training.taking_turns import TakingTurns, in_words


@dataclass
class Monthly(TakingTurns):
    stores: Stores
    recipe: AdaptRecipe
    rules: turns.Rules
    trainer: run.Trainer

    def run(self) -> dict[Farm, Turn]:
        with adaptations.alone(self.stores):
            with self.stores.reading() as session:
                rows = session.scalars(select(FarmRow).filter_by(state="open").order_by(FarmRow.id)).all()
            farms = {Farm(self.stores, row): row.shares for row in rows}
            for farm in farms:
                with self._failing_alone(farm):
                    self._begin(farm)
                    if self._lacks_model(farm) and not self._has_snapshot(farm):
                        with self._counted(farm):
                            self._record(
                                farm, snapshot=inputs.snapshot(farm, None, None, self.recipe, untracked)
                            )
            self._share([farm for farm in farms if farms[farm] and self._lacks_model(farm)])
            for farm in sorted(farms, key=lambda farm: not farms[farm]):
                with self._failing_alone(farm):
                    if self._turns[farm].state in turns.OPEN:
                        with self._counted(farm):
                            self._conclude(farm, farms[farm])
                with self._failing_alone(farm):
                    if self._turns[farm].state != "waiting":
                        rollout.give_up_unconsented(farm)
        return self._turns

    @cached_property
    def _source(self) -> Source:
        return inputs.source_of(None, self.recipe, untracked)

    def _begin(self, farm: Farm) -> None:
        with farm.reading() as books:
            last, need, crops = (
                next(reversed(turns.turns(books)), None),
                turns.need_of(books, self.rules),
                turns.new_crops(books),
            )
            withdrawn = {model.number for model in adaptations.unconsented(books)}
        if last:
            self._turns[farm] = last
        if last and last.state in turns.OPEN:
            self._require_hope(last)
            if last.model in withdrawn or (
                last.shared_run and not adaptations.find(self.stores, last.shared_run)
            ):
                self._note(farm, "withdrawn", "a farm that had a part in the model has stopped sharing")
        if not (last and self._turns[farm].state in turns.OPEN):
            if need is None:
                return
            with farm.writing() as books:
                if last and last.state == "skipped" and last.month == turns.this_month():
                    books.session.delete(books.session.get_one(Turn, last.id))
                turn = Turn(
                    farm_id=farm.id, month=turns.this_month(), borrows=need == "borrow", new_crops=crops
                )
                turn.state = "skipped" if need == "crops" else "begun"
                self._turns[farm] = books.add(turn)
            if need == "crops":
                self._note(farm, "skipped", f"it has {crops} new crops, and needs {self.rules.min_crops}")

    def _has_snapshot(self, farm: Farm) -> bool:
        with suppress(MissingObjectError):
            key = self._turns[farm].snapshot
            shape = key and Domain.unpack(farm.objects.get(key)).pictures.shape[1:3]
            return shape == self.recipe.network_type.input_size
        return False

    def _share(self, farms: list[Farm]) -> None:
        """Gives each turn its shared model. A fault here is no one farm's, so the turns stay open."""
        if not (farms := [farm for farm in farms if not self._turns[farm].shared_run]):
            return
        trained = [farm for farm in farms if not self._turns[farm].borrows]
        try:
            with self._counted(*farms):
                shared = self._adapt_shared(trained) if trained else rollout.newest_sound(self.stores)
        except UnavailableError:
            raise
        except Exception as error:
            for farm in farms:
                with suppress(FarmGoneError):
                    self._record(farm, note=in_words(error))
            return
        for farm in farms:
            with self._failing_alone(farm):
                if shared:
                    self._record(farm, shared_run=shared.run)
                else:
                    self._note(farm, "skipped", "there is no longer a shared model to borrow")

    def _adapt_shared(self, farms: list[Farm]) -> Adaptation:
        """Once a month in full. A farm that comes later joins, which changes no other's model."""
        shared = rollout.newest_sound(self.stores)
        if shared is None or not (start := run.joint_of(self.stores, shared)).suits(self.recipe):
            shared, start = None, Joint.first(self.recipe)
        if shared is None or shared.month != turns.this_month():
            return self._trained(farms, start, month=turns.this_month())
        if late := [farm for farm in farms if farm.prefix not in shared.snapshots]:
            joined = self._trained(late, start, joining=True)
            files: dict[str, bytes | None] = {"weights": run.joint_of(self.stores, joined).pack()}
            snapshots = shared.snapshots | joined.snapshots
            adaptations.note(
                self.stores, shared.run, files, contributors=joined.contributors, snapshots=snapshots
            )
        return shared

    def _trained(
        self,
        farms: list[Farm],
        start: Joint,
        month: str | None = None,
        joining: bool = False,
    ) -> Adaptation:
        snapshots = {farm.prefix: str(self._turns[farm].snapshot) for farm in farms}
        whose = "the farms that share theirs" if month else "the farm itself"
        data, contributors = f"{SIMULATOR}, and pictures from {whose}", start.contributors.union(snapshots)
        plan = run.Plan(self.recipe, start, self._source, data, snapshots, contributors, joining)
        return run.completed(self.stores, plan.begun(self.stores, month), self.trainer)

    def _conclude(self, farm: Farm, shares: bool) -> None:
        if self._lacks_model(farm):
            if shares and not self._turns[farm].shared_run:
                return
            self._hand_over(farm)
        turn = self._turns[farm]
        with farm.reading() as books:
            is_live = registry.numbered(books, turn.model or 0).weights == books.model
        if turn.shared_run and not is_live:
            if reason := rollout.halted(self.stores, turn.shared_run):
                self._note(farm, "held", f"the shared model goes no further: {reason}")
                return
            if rollout.is_on_trial(self.stores, turn.shared_run, self.rules):
                if turn.state != "waiting":
                    self._note(farm, "waiting", "the shared model is being tried on other farms first")
                return
        rollout.give_up_unconsented(farm)
        verdict = judge(farm, CoatCourse(self.recipe), turn.model or 0, [], [])
        self._note(farm, "promoted" if verdict.passed else "refused", str(verdict))

    def _hand_over(self, farm: Farm) -> None:
        turn = self._turns[farm]
        shared = adaptations.of_run(self.stores, turn.shared_run) if turn.shared_run else None
        row = shared or self._trained([farm], run.own_start(farm, self.recipe))
        joint, borrowing = run.joint_of(self.stores, row), turn.borrows and bool(shared)
        self._record(farm, model=run.hand_over(farm, row, joint, str(turn.snapshot), borrowing))

    def _lacks_model(self, farm: Farm) -> bool:
        return farm in self._turns and self._turns[farm].state == "begun" and not self._turns[farm].model

"""From snapshots of some farms to a joint model, and from that to a model for each of them."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from herdmark.adapt.domain import Domain, mark_of, rows_by
from herdmark.errors import HerdmarkError
from herdmark.evaluation.tracks import Pairs
from herdmark.herd import adaptations, registry
from herdmark.herd.farm import Farm
from herdmark.stores.forms import Stores
from herdmark.stores.tables import Adaptation
from herdmark.training.adaptation import stages
from herdmark.training.adaptation.joint import Joint
from herdmark.training.adaptation.pictures import embedded
from herdmark.training.adaptation.recipe import AdaptRecipe
from herdmark.training.coats.farm_glimpses import confirmed_references, fetched
from herdmark.training.loop import OnStep, Training
from herdmark.weights.networks import pack


@dataclass(frozen=True)
class Snapshots(Mapping[str, Domain]):
    """By the farms' prefixes. Each is read when it is wanted, so that few are in memory at once."""

    stores: Stores
    stored: dict[str, str]
    part: Callable[[Domain], Domain] = lambda whole: whole

    def __getitem__(self, prefix: str) -> Domain:
        return self.part(Domain.unpack(self.stores.objects(prefix).get(self.stored[prefix])))

    def __iter__(self) -> Iterator[str]:
        return iter(self.stored)

    def __len__(self) -> int:
        return len(self.stored)


@dataclass(frozen=True)
class Plan:
    """All that a worker needs, but the stores."""

    recipe: AdaptRecipe
    start: Joint
    source: stages.Source
    data: str  # in words
    snapshots: dict[str, str]  # by the farms' prefixes
    contributors: frozenset[str]  # the farms whose own pictures will be in it, through `start` too
    joining: bool = False
    run: str = ""  # once it has begun

    def begun(self, stores: Stores, month: str | None = None, searching: bool = False) -> Self:
        """With the recipe that a search has chosen, if this run was begun before."""
        digest = hashlib.sha256(self.start.pack() + self.source.training.pack())
        details = (
            self.recipe.model_dump_json(),
            sorted(self.snapshots.items()),
            self.joining,
            searching,
            bool(month),
        )
        digest.update(repr(details).encode())
        alone = len(self.snapshots) == 1 and not month and not self.joining
        row = adaptations.begin(
            stores,
            digest.hexdigest(),
            min(self.snapshots) if alone else adaptations.SHARED,
            recipe=self.recipe.model_dump(),
            snapshots=self.snapshots,
            contributors=sorted(self.contributors),
            month=month,
        )
        return replace(self, run=row.run, recipe=AdaptRecipe(**row.recipe))


Trainer = Callable[[Stores, Plan], None]  # that calls `train`, here or on a cluster
Report = Callable[[str, int, int, float], None]  # the stage, its steps, how many are done, and the loss


def train(stores: Stores, plan: Plan, report: Report) -> None:
    """The first worker records the joint model with the run."""
    row = adaptations.of_run(stores, plan.run)
    objects, targets = stores.objects(row.prefix), Snapshots(stores, plan.snapshots)
    tuned, checkpoint = (key and objects.get(key) for key in (row.tuned, row.checkpoint))

    def finish(training: Training, title: str) -> None:
        nonlocal checkpoint
        if checkpoint:
            training.resume(checkpoint)
        on_step, checkpoint = partial(report, title, training.lesson.recipe.steps), None
        training.finish(on_step, lambda data: adaptations.note(stores, plan.run, {"checkpoint": data}))

    joint = Joint.unpack(tuned) if tuned else plan.start
    if not tuned and (training := _on_labels(plan, targets)):
        finish(training, "Learning from labels")
        joint = Joint.unpack(stages.result_of(training).pack())
        if training.rank == 0:
            adaptations.note(stores, plan.run, {"tuned": joint.pack(), "checkpoint": None})
    finish(
        training := stages.without_labels(plan.recipe, joint, plan.source, targets, plan.joining), "Adapting"
    )
    if training.rank == 0:
        files = {
            "weights": _described(plan, stages.result_of(training)).pack(),
            "tuned": None,
            "checkpoint": None,
        }
        adaptations.note(stores, plan.run, files, curve={"loss": [round(x, 5) for x in training.losses]})


def merit(stores: Stores, plan: Plan, settings: dict[str, Any], on_step: OnStep) -> float:
    """Of a trial: the mean over the source's validation animals and each target's newest tracks."""
    plan = replace(plan, recipe=plan.recipe.tried(settings))
    targets, joint = (
        Snapshots(stores, plan.snapshots, lambda whole: stages.divided_by_time(whole)[0]),
        plan.start,
    )
    if training := _on_labels(plan, targets):
        training.finish(on_step)
        joint = stages.result_of(training)
    (training := stages.without_labels(plan.recipe, joint, plan.source, targets, plan.joining)).finish(
        on_step
    )
    joint = _described(plan, stages.result_of(training))
    merits = [plan.source.trials(joint.network(), joint.card.calibration).merit]
    for prefix, whole in Snapshots(stores, plan.snapshots).items():
        trained, held = stages.divided_by_time(whole)
        if (pairs := Pairs.in_domain(held)).is_enough:
            network, calibration = stages.for_domain(joint, prefix, trained)
            merits.append(pairs.showing(embedded(network, held.pictures, held.upright), calibration).merit)
    return float(np.mean(merits))


def completed(stores: Stores, plan: Plan, trainer: Trainer) -> Adaptation:
    if adaptations.of_run(stores, plan.run).weights is None:
        trainer(stores, plan)
    return adaptations.of_run(stores, plan.run)


def joint_of(stores: Stores, row: Adaptation) -> Joint:
    joint = Joint.unpack(stores.objects(row.prefix).get(str(row.weights)))
    return replace(joint, contributors=frozenset(row.contributors))


def own_start(farm: Farm, recipe: AdaptRecipe) -> Joint:
    """The model that was last trained for the farm, if it is live and of use."""
    with farm.reading() as books:
        withdrawn = adaptations.unconsented(books)
        live = next(
            (m for m in registry.models(books) if m.weights == books.model and m not in withdrawn), None
        )
    if live and (joint := Joint(farm.objects.get(str(live.weights)))).suits(recipe):
        return replace(joint, contributors=frozenset(live.contributors))
    return Joint.first(recipe)


def hand_over(farm: Farm, row: Adaptation, joint: Joint, snapshot: str, borrowing: bool = False) -> int:
    """Enters the farm's own form of the model in its registry, and returns its number there."""
    domain = Domain.unpack(farm.objects.get(snapshot))
    network, calibration = stages.for_domain(joint, farm.prefix, domain)
    weights = pack(network, joint.card.model_copy(update={"calibration": calibration}))
    marks = _learned_before(farm) | {f"{mark:016x}" for mark in domain.marks.tolist() if not borrowing}
    with farm.writing() as books:
        others = set(row.contributors) - {farm.prefix}
        if not adaptations.sharing(books.session) >= others:
            raise HerdmarkError("a farm stopped sharing its pictures while the model was trained")
        run = row.run + "+borrowed" * borrowing
        model = registry.begin(books, run, row.recipe, joint.card.training_data, marks)
        if model.weights is None or model.withdrawn:
            model.weights, model.curve, model.trials = (
                farm.objects.put("models", weights),
                row.curve,
                row.trials,
            )
            model.contributors, model.withdrawn = sorted(others), False
        return model.number


def _learned_before(farm: Farm) -> set[str]:
    """The gate's references that an earlier model was trained on. The new one may stem from it."""
    with farm.reading() as books:
        earlier, stored = (
            {mark for m in registry.models(books) for mark in m.trained_on},
            confirmed_references(books, "coat"),
        )
    return earlier and earlier & {mark_of(seen.cutout.picture.tobytes()) for seen in fetched(farm, stored)}


def _on_labels(plan: Plan, targets: Snapshots) -> Training | None:
    if plan.joining or not plan.recipe.labelled_steps:
        return None
    labelled = {p: targets.stored[p] for p, domain in targets.items() if len(rows_by(domain.animals)) >= 2}
    return stages.on_labels(plan.recipe, plan.start, plan.source, replace(targets, stored=labelled))


def _described(plan: Plan, joint: Joint) -> Joint:
    if plan.joining:
        return joint
    licence, recipe = "Apache-2.0, and the terms of its training data", plan.recipe.model_dump()
    return stages.calibrated(joint, plan.source, training_data=plan.data, licence=licence, recipe=recipe)

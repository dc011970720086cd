"""From a recipe and data to a farm's live model. A camera's student has a path of its own."""

import hashlib
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch

from herdmark.errors import HerdmarkError
from herdmark.frames.files import printable
from herdmark.herd import adaptations, registry
from herdmark.herd.farm import Farm
from herdmark.report.training import training_page
from herdmark.training import promotion
from herdmark.training.backs.course import BackCourse
from herdmark.training.cards import SIMULATOR, weight_file
from herdmark.training.closeups.course import CloseUpCourse
from herdmark.training.coats.course import CoatCourse
from herdmark.training.course import TRACKS, Course, Tracker, untracked
from herdmark.training.frames.courses import PoseCourse, SegmentCourse
from herdmark.training.gate import Verdict
from herdmark.training.loop import OnStep, Training
from herdmark.training.recipe import Recipe

COURSES: dict[str, type[Course[Any]]] = {
    "coat": CoatCourse,
    "segment": SegmentCourse,
    "pose": PoseCourse,
    "face": CloseUpCourse,
    "muzzle": CloseUpCourse,
    "dorsal": BackCourse,
}
Evidence = dict[str, list[Any]]  # by what it is, in words


@dataclass(frozen=True)
class Job:
    """All that a worker needs."""

    recipe: Recipe
    data: str
    examples: list[Any]
    held_out: list[Any]
    number: int | None = None  # in the registry. A trial of a search has none, and no checkpoints.

    @classmethod
    def prepared(cls, farm: Farm, recipe: Recipe, data: Path | None, track: Tracker = untracked) -> Self:
        examples, held_out = course_of(recipe, track).read(farm, data)
        source = (
            printable(data.resolve().name) if data else "the farm's own animals" if examples else SIMULATOR
        )
        return cls(recipe, source, examples, held_out)

    @property
    def digest(self) -> str:
        course, digest = course_of(self.recipe), hashlib.sha256(self.recipe.model_dump_json().encode())
        for example in self.examples + self.held_out:
            digest.update(b"".join(course.fingerprint(example)))
        return digest.hexdigest()

    @property
    def marks(self) -> set[str]:
        return set(map(course_of(self.recipe).mark, self.examples))

    def trial(self, settings: dict[str, Any]) -> Self:
        """It is judged on examples of its own, so that the gate's choose no setting."""
        examples, held_out = course_of(self.recipe).divided(self.examples)
        return replace(
            self, recipe=self.recipe.tried(settings), examples=examples, held_out=held_out, number=None
        )


def course_of(recipe: Recipe, track: Tracker = untracked) -> Course[Any]:
    if recipe.family not in COURSES:
        raise HerdmarkError(
            f"{recipe.family}: a farm trains {', '.join(COURSES)}; this is for `herdmark pretrain`"
        )
    return COURSES[recipe.family](recipe, track)


def course_for(farm: Farm, number: int) -> Course[Any]:
    """Of a model in the registry."""
    with farm.reading() as books:
        recipe = registry.numbered(books, number).recipe
    # An adaptation's recipe has more settings, which the gate does not need.
    return course_of(Recipe.model_validate({**recipe, "search": {}}, extra="ignore"))


def train(farm: Farm, job: Job, on_step: OnStep) -> bytes | None:
    """Returns the weights; of several workers, only the first does."""
    course = course_of(job.recipe)
    torch.manual_seed(job.recipe.seed)
    training = Training(course.lesson(job.examples))
    if job.number:
        with farm.reading() as books:
            checkpoint = registry.numbered(books, job.number).checkpoint
        if checkpoint:
            training.resume(farm.objects.get(checkpoint))
    training.finish(on_step, partial(registry.keep_checkpoint, farm, job.number) if job.number else None)
    if training.rank:
        return None
    evidence = evidence_for(farm, course, job.marks, job.held_out, [])
    unseen = (some for name, some in evidence.items() if name != TRACKS)
    weights = weight_file(
        training.lesson, job.data, course.calibrate(training.lesson, next(unseen, job.examples))
    )
    if job.number:
        key = farm.objects.put("models", weights)
        with farm.writing() as books:
            model = registry.numbered(books, job.number)
            model.weights, model.curve = key, {"loss": [round(loss, 5) for loss in training.losses]}
        registry.keep_checkpoint(farm, job.number, None)
    return weights


def merit(farm: Farm, job: Job, settings: dict[str, Any], on_step: OnStep) -> float:
    """Of a trial, on one worker."""
    weights = train(farm, tried := job.trial(settings), on_step)
    assert weights, "the one worker is the first"
    return course_of(tried.recipe).merit(farm, weights, tried.held_out)


def evidence_for(
    farm: Farm, course: Course[Any], trained_on: set[str], held_out: list[Any], given: list[Any]
) -> Evidence:
    offered = {
        "what was held out": held_out,
        **course.farms_evidence(farm),
        "what was given to check": given,
    }
    unseen = {name: [e for e in some if course.mark(e) not in trained_on] for name, some in offered.items()}
    return {name: some for name, some in unseen.items() if course.is_enough(some)}


def judge(farm: Farm, course: Course[Any], number: int, held_out: list[Any], given: list[Any]) -> Verdict:
    """Passes the model through the gate and records the verdict. If it passes, it goes live."""
    with farm.writing() as books:
        model = registry.numbered(books, number)
        trained_on, live = set(model.trained_on), books.row.models.get(model.family)
        is_withdrawn = model.withdrawn or model in adaptations.unconsented(books)
    if model.weights is None:
        raise HerdmarkError(
            f"model {number}: its training is unfinished; run the same command again to finish it"
        )
    if is_withdrawn:
        raise HerdmarkError(f"model {number}: it holds pictures of a farm that has stopped sharing them")
    if model.weights == live and model.verdict and model.passed:
        return Verdict(**model.verdict)
    weights, evidence = (
        farm.objects.get(model.weights),
        evidence_for(farm, course, trained_on, held_out, given),
    )
    checks = [course.check(farm, weights, name, some) for name, some in evidence.items()]
    # What was held out is not kept, but what it showed still holds against the model that was live then.
    earlier = Verdict(**model.verdict).checks if model.verdict and model.rival == live else []
    verdict = Verdict(checks=[check for check in earlier if check.evidence not in evidence] + checks)
    if verdict.checks or not model.verdict:
        with farm.writing() as books:
            model = registry.numbered(books, number)
            model.verdict, model.rival, model.passed = verdict.model_dump(), live, verdict.passed
            model.report = farm.objects.put("reports", training_page(farm.name, model).encode())
    if verdict.passed:
        promotion.promote(farm, model.family, str(model.weights), live)
    return verdict

"""Making the default weights, from the simulator alone."""

from collections.abc import Callable

import numpy as np
import torch

from herdmark.arrays import Array
from herdmark.closeup.network import CloseUpNetwork
from herdmark.coat.network import TOO_PLAIN, CoatNetwork
from herdmark.dorsal.network import BackNetwork
from herdmark.errors import HerdmarkError
from herdmark.gallery.calibration import Calibration
from herdmark.gallery.matching import gallery_of
from herdmark.sim.cow import Cow
from herdmark.sim.portraits import Shot
from herdmark.training.backs.course import calibrated_on_pens
from herdmark.training.backs.lessons import PairLesson
from herdmark.training.cards import SIMULATOR, weight_file
from herdmark.training.closeups.course import calibrated_on_simulator
from herdmark.training.closeups.finder_lesson import FinderLesson
from herdmark.training.closeups.lessons import close_up_lesson
from herdmark.training.coats.lesson import CoatLesson, looks_at
from herdmark.training.frames.courses import SegmentCourse
from herdmark.training.frames.outline_lesson import OutlineLesson
from herdmark.training.frames.posture_lesson import PostureLesson
from herdmark.training.frames.scenes import simulated_scene
from herdmark.training.frames.segment_lesson import CompactSegmentLesson
from herdmark.training.frames.student_lesson import StudentLesson
from herdmark.training.lesson import Lesson
from herdmark.training.loop import Training
from herdmark.training.recipe import Recipe
from herdmark.vision.view import View

LESSONS: dict[str, Callable[[Recipe], Lesson]] = {
    "coat": CoatLesson,
    "posture": PostureLesson,
    "outline": OutlineLesson,
    "student": lambda recipe: StudentLesson(recipe, []),
    "segment": lambda recipe: CompactSegmentLesson(recipe, []),
    "face": lambda recipe: close_up_lesson(recipe, [], from_default=False),
    "muzzle": lambda recipe: close_up_lesson(recipe, [], from_default=False),
    "finder": FinderLesson,
    "dorsal": lambda recipe: PairLesson(recipe, [], from_default=False),
}
HERDS, HERD, STRANGERS, REFERENCES, QUERIES = 12, 24, 12, 5, 2


def pretrain(recipe: Recipe, on_step: Callable[[float], None]) -> bytes:
    """Returns the weight file."""
    if recipe.family not in LESSONS or recipe.network != "compact":
        raise HerdmarkError(
            f"there is no default {recipe.network} {recipe.family} model; use `herdmark train`"
        )
    torch.manual_seed(recipe.seed)
    training = Training(LESSONS[recipe.family](recipe))
    for loss in training.steps():
        on_step(loss)
    return described(training.lesson)


def described(lesson: Lesson) -> bytes:
    network, recipe = lesson.network, lesson.recipe
    if recipe.family == "segment":
        rng = np.random.default_rng([recipe.seed, 0, 2])
        SegmentCourse(recipe).calibrate(lesson, [simulated_scene(rng, (360, 640)) for _ in range(100)])
    if isinstance(network, BackNetwork):
        return weight_file(lesson, SIMULATOR, calibrated_on_pens(network, recipe.seed))
    if isinstance(network, CloseUpNetwork):
        return weight_file(lesson, SIMULATOR, calibrated_on_simulator(network, recipe.seed))
    return weight_file(
        lesson, SIMULATOR, calibrated(network, recipe.seed) if isinstance(network, CoatNetwork) else None
    )


def calibrated(network: CoatNetwork, seed: int) -> Calibration:
    """Fitted on new simulated herds, each under one camera, with five references a cow and strangers."""
    rng = np.random.default_rng([seed, 0, 1])  # a stream that no training example draws from

    def embedded(shot: Shot, looks: int) -> Array:
        return network.embed([look.cutout for look in looks_at(Cow.random(rng), shot, looks, rng)])

    neutral = Calibration(slope=1, offset=0, too_plain=TOO_PLAIN)
    scores, truth = [], []
    for _ in range(HERDS):
        shot = Shot.random(rng, 0.36)
        known = np.array([embedded(shot, REFERENCES + QUERIES) for _ in range(HERD)])
        animals = np.repeat(np.arange(HERD), REFERENCES)
        gallery = gallery_of(animals, np.concatenate(known[:, QUERIES:]), [View()] * len(animals), neutral)
        for animal, queries in enumerate(
            [*known[:, :QUERIES], *(embedded(shot, QUERIES) for _ in range(STRANGERS))]
        ):
            for query in filter(neutral.has_pattern, queries):
                scores.append(gallery.scores(query, View()))
                truth.append(gallery.herd == animal)
    return Calibration.fitted(np.array(scores), np.array(truth), TOO_PLAIN)

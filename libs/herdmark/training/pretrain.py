"""Making the default weights, from the simulator alone."""

from collections.abc import Callable

import numpy as np
import torch

from herdmark.arrays import Array
from herdmark.coat.network import TOO_PLAIN, CoatNetwork
from herdmark.gallery.calibration import Calibration
from herdmark.gallery.matching import gallery_of
from herdmark.sim.cow import Cow
from herdmark.sim.portraits import Shot
from herdmark.training.coat_lesson import CoatLesson, looks_at
from herdmark.training.loop import fit
from herdmark.training.outline_lesson import OutlineLesson
from herdmark.training.posture_lesson import PostureLesson
from herdmark.training.recipe import Recipe
from herdmark.training.sketch_lesson import SketchLesson
from herdmark.vision.backbone import BACKBONE, MEAN, STD
from herdmark.vision.view import View
from herdmark.weights import Card
from herdmark.weights.networks import pack

SimulatedLesson = CoatLesson | PostureLesson | OutlineLesson | SketchLesson
LESSONS: dict[str, type[SimulatedLesson]] = {
    "coat": CoatLesson,
    "posture": PostureLesson,
    "outline": OutlineLesson,
    "sketch": SketchLesson,
}
HERDS, HERD, STRANGERS, REFERENCES, QUERIES = 12, 24, 12, 5, 2


def pretrain(recipe: Recipe, on_step: Callable[[float], None]) -> bytes:
    """Returns the weight file."""
    torch.manual_seed(recipe.seed)
    lesson = LESSONS[recipe.family](recipe.seed)
    for loss in fit(lesson, recipe):
        on_step(loss)
    return described(lesson, recipe)


def described(lesson: SimulatedLesson, recipe: Recipe) -> bytes:
    network = lesson.network
    card = Card(
        family=recipe.family,
        input_size=network.input_size,
        mean=MEAN,
        std=STD,
        backbone=f"timm/{BACKBONE} (Apache-2.0, trained on ImageNet-1k)",
        training_data="herdmark's simulator",
        licence="Apache-2.0",
        recipe=recipe.model_dump(),
        calibration=calibrated(network, recipe.seed) if isinstance(network, CoatNetwork) else None,
    )
    return pack(network, card)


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

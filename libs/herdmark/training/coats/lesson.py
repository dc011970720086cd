"""Teaching the coat network with pairs of looks at simulated cows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from torch import Tensor
from torch.nn import functional

from herdmark.arrays import Array, Picture
from herdmark.coat.align import flattened, trunk_frame, trunk_of
from herdmark.coat.loss import pair_loss
from herdmark.coat.network import CoatNetwork
from herdmark.sim.cow import Cow
from herdmark.sim.portraits import Shot, portrait, roughened, torso_box
from herdmark.training.augment import relit
from herdmark.training.lesson import Lesson
from herdmark.training.recipe import Recipe
from herdmark.vision.cutout import Cutout

GROUP = 12
LOOKS = 3
SOLID_SHARE = 0.04
SISTER_SHARE = 0.6
SMALLEST_MARK = 0.008  # of the trunk
HALF_TURN = np.diag([-1, -1, 1])


@dataclass(frozen=True)
class Look:
    cutout: Cutout
    frame: Array  # of her trunk, pointing at her head
    blank: bool


class CoatLesson(Lesson):
    """An example is a group of cows seen alike, as in the paper's batches, so the view tells nothing."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe, CoatNetwork(pretrained=True))
        self._group = simulated_groups(recipe.seed)

    def loss(self, batch: int, rng: np.random.Generator) -> Tensor:
        return simulated_loss(self, map(self._group, self.simulated(batch, rng)), rng)


def simulated_groups(seed: int) -> Callable[[int], list[list[Look]]]:
    return cache(lambda example: _group_seen_alike(np.random.default_rng([seed, example])))


def simulated_loss(lesson: Lesson, groups: Iterable[list[list[Look]]], rng: np.random.Generator) -> Tensor:
    pictures, blanks = [], []
    for group in groups:
        mirror = np.diag([*rng.choice([-1, 1], 2), 1])  # A mirror image is another animal.
        pairs = [looks[index] for looks in group for index in rng.choice(LOOKS, 2, replace=False)]
        pictures += [augmented(look.cutout, look.frame @ mirror, rng) for look in pairs]
        blanks += [float(look.blank) for look in pairs]
    vectors, commonness, blank = lesson.run(pictures)
    blank_loss = functional.binary_cross_entropy_with_logits(blank, blank.new_tensor(blanks))
    return pair_loss(vectors, commonness) + blank_loss


def looks_at(cow: Cow, shot: Shot, count: int, rng: np.random.Generator) -> list[Look]:
    looks = []
    for _ in range(count):
        picture, figure = portrait(cow, shot.nearby(rng), rng)
        mask, white = roughened(figure, rng), figure.white
        if rng.random() < (0.8 if shot.elevation > 70 else 0.15):
            box = torso_box(figure, rng)
            picture, mask, white = picture[box], mask[box], white[box]
        cutout = Cutout.around(picture, mask)
        frame = trunk_frame(cutout.mask)
        forward = frame[:, 0] @ (figure.keypoints[0] - figure.keypoints[1]) > 0
        whiteness = np.nanmean(white[trunk_of(mask)])
        blank = not SMALLEST_MARK < whiteness < 1 - SMALLEST_MARK
        looks.append(Look(cutout, frame if forward else frame @ HALF_TURN, blank))
    return looks


def _group_seen_alike(rng: np.random.Generator) -> list[list[Look]]:
    """Many cows have a look-alike in their group, or the rough layout of a coat would do to tell it."""
    shot = Shot.random(rng, overhead=0.36)
    cows: list[Cow] = []
    for _ in range(GROUP):
        solid = rng.random() < SOLID_SHARE
        cow = Cow.random(rng, rng.choice([-np.inf, -np.inf, np.inf]) if solid else None)
        if cows and rng.random() < SISTER_SHARE:
            cow = replace(cow, coat=cows[-1].coat.lookalike(rng))
        cows.append(cow)
    return [looks_at(cow, shot, LOOKS, rng) for cow in cows]


def augmented(cutout: Cutout, frame: Array, rng: np.random.Generator) -> Picture:
    jitter = np.eye(3)
    jitter[:2] += rng.normal(0, [[0.05, 0.03, 0.04], [0.06, 0.06, 0.05]])
    return flattened(Cutout(relit(cutout.picture, rng), cutout.mask), frame @ jitter)

"""Teaching the coat network with pairs of looks at simulated cows."""

from functools import cache

import numpy as np
from torch import Tensor

from herdmark.arrays import Array, Picture
from herdmark.coat.align import flattened, trunk_frame
from herdmark.coat.loss import pair_loss
from herdmark.coat.network import CoatNetwork
from herdmark.sim.cow import Cow
from herdmark.sim.portraits import Shot, portrait, roughened, torso_box
from herdmark.training.augment import relit
from herdmark.vision.backbone import as_batch
from herdmark.vision.cutout import Cutout

GROUP = 12
LOOKS = 3
SOLID_SHARE = 0.05
HALF_TURN = np.diag([-1, -1, 1])
Look = tuple[Cutout, Array]  # with its trunk frame pointing at her head


class CoatLesson:
    """An example is a group of cows seen alike, as in the paper's batches, so the view tells nothing."""

    def __init__(self, seed: int) -> None:
        self.network = CoatNetwork(pretrained=True)
        self._group = cache(lambda example: group_seen_alike(np.random.default_rng([seed, example]), LOOKS))

    def loss(self, examples: list[int], rng: np.random.Generator) -> Tensor:
        pictures = []
        for group in map(self._group, examples):
            mirror = np.diag([*rng.choice([-1, 1], 2), 1])  # A mirror image is another animal.
            for looks in group:
                pair = [looks[index] for index in rng.choice(LOOKS, 2, replace=False)]
                pictures += [_augmented(cutout, frame @ mirror, rng) for cutout, frame in pair]
        return pair_loss(*self.network(as_batch(pictures)))


def group_seen_alike(rng: np.random.Generator, looks: int) -> list[list[Look]]:
    shot = Shot.random(rng, overhead=0.36)
    # Some groups are all about as white, or the amount of white would do to tell cows apart.
    shared = rng.uniform(-1.7, 1.2) if rng.random() < 0.4 else None
    solid = rng.random(GROUP) < SOLID_SHARE
    cows = [Cow.random(rng, rng.choice([-np.inf, -np.inf, np.inf]) if plain else shared) for plain in solid]
    return [looks_at(cow, shot, looks, rng) for cow in cows]


def looks_at(cow: Cow, shot: Shot, count: int, rng: np.random.Generator) -> list[Look]:
    looks = []
    for _ in range(count):
        picture, figure = portrait(cow, shot.nearby(rng), rng)
        mask = roughened(figure, rng)
        if rng.random() < (0.8 if shot.elevation > 70 else 0.15):
            box = torso_box(figure, rng)
            picture, mask = picture[box], mask[box]
        cutout = Cutout.around(picture, mask)
        frame = trunk_frame(cutout.mask)
        forward = frame[:, 0] @ (figure.keypoints[0] - figure.keypoints[1]) > 0
        looks.append((cutout, frame if forward else frame @ HALF_TURN))
    return looks


def _augmented(cutout: Cutout, frame: Array, rng: np.random.Generator) -> Picture:
    jitter = np.eye(3)
    jitter[:2] += rng.normal(0, [[0.06, 0.04, 0.05], [0.07, 0.07, 0.06]])
    return flattened(Cutout(relit(cutout.picture, rng), cutout.mask), frame @ jitter)

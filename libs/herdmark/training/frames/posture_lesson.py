"""Teaching the posture network on simulated cows."""

from functools import cache

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from herdmark.arrays import Picture
from herdmark.sim.cow import Cow
from herdmark.sim.portraits import Shot, portrait, roughened
from herdmark.training.augment import relit
from herdmark.training.lesson import Lesson
from herdmark.training.recipe import Recipe
from herdmark.vision.cutout import Cutout
from herdmark.vision.posture import PostureNetwork, silhouette
from herdmark.vision.view import DIRECTIONS, angle_between


class PostureLesson(Lesson):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe, PostureNetwork(pretrained=True))
        self._example = cache(lambda example: posed_cow(np.random.default_rng([recipe.seed, example])))

    def loss(self, batch: int, rng: np.random.Generator) -> Tensor:
        pictures, behaviours, orientations = zip(
            *(_augmented(*self._example(example), rng) for example in self.simulated(batch, rng)), strict=True
        )
        behaviour_logits, direction_logits = self.run(pictures)
        nearness = -0.5 * (angle_between(np.array(orientations)[:, None], DIRECTIONS) / 11) ** 2
        directions = direction_logits.new_tensor(nearness).softmax(1)
        behaviour_loss = functional.cross_entropy(
            behaviour_logits, torch.tensor(behaviours, device=directions.device), label_smoothing=0.02
        )
        return behaviour_loss + functional.cross_entropy(direction_logits, directions)


def posed_cow(rng: np.random.Generator) -> tuple[Cutout, int, float]:
    """A cutout, the index of its behaviour, and its orientation."""
    picture, figure = portrait(Cow.random(rng), Shot.random(rng, overhead=0.12), rng)
    behaviour = [None, "left", "right"].index(figure.side)
    return Cutout.around(picture, roughened(figure, rng)), behaviour, figure.orientation


def _augmented(
    cutout: Cutout, behaviour: int, orientation: float, rng: np.random.Generator
) -> tuple[Picture, int, float]:
    """Mirrored, and tilted and stretched as at the edge of a wide lens."""
    mirror = rng.choice([-1, 1])
    tilt = rng.normal(0, 0.22)
    warp = np.array([[np.cos(tilt), -np.sin(tilt)], [np.sin(tilt), np.cos(tilt)]]) * (mirror, 1)
    warp = warp @ (np.eye(2) + rng.normal(0, 0.07, (2, 2)))
    side = int(1.5 * max(cutout.mask.shape))
    matrix = np.column_stack([warp, side / 2 - warp @ cutout.mask.shape[::-1] / 2])
    layers = cv2.warpAffine(
        np.dstack([relit(cutout.picture, rng), cutout.mask * np.uint8(255)]), matrix, (side, side)
    )
    dx, dy = warp @ (np.cos(np.radians(orientation)), -np.sin(np.radians(orientation)))
    picture = silhouette(Cutout.around(layers[..., :3], layers[..., 3] > 127))
    return picture, behaviour if mirror == 1 else [0, 2, 1][behaviour], np.degrees(np.arctan2(-dy, dx))

"""Teaching the finder on simulated phone pictures."""

from functools import cache

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from herdmark.arrays import Array, Picture
from herdmark.closeup.finder import PATCH, SIDE, FinderNetwork
from herdmark.sim.clutter import jumble
from herdmark.sim.face import Face
from herdmark.sim.muzzle import Muzzle
from herdmark.sim.phone import phone_picture
from herdmark.sim.yard import yard
from herdmark.training.augment import relit
from herdmark.training.lesson import Lesson, quickly
from herdmark.training.recipe import Recipe
from herdmark.vision.cutout import resized

SHAPE = (SIDE, SIDE)
UNFAMILIAR = 1.5  # the most noise on the features, against their own spread


class FinderLesson(Lesson):
    network: FinderNetwork

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe, FinderNetwork())
        self._example = cache(self._made)

    def loss(self, batch: int, rng: np.random.Generator) -> Tensor:
        tokens, inside = map(torch.cat, zip(*map(self._example, self.simulated(batch, rng)), strict=True))
        tokens = tokens.float()
        # A real barn has much that no simulated one has, and what is merely strange is not a cow.
        strange = functional.interpolate(torch.randn_like(tokens[:, :, :3, :3]), tokens.shape[2:])
        tokens = tokens + strange * tokens.std() * UNFAMILIAR * torch.rand_like(tokens[:, :1, :1, :1])
        return functional.binary_cross_entropy_with_logits(self.network(tokens), inside)

    def _made(self, number: int) -> tuple[Tensor, Tensor]:
        picture, boxes = _scene(rng := np.random.default_rng([self.recipe.seed, number, 9]))
        with quickly(self.network):
            tokens = self.network.seen(relit(picture, rng))
        inside = tokens.new_zeros(1, len(boxes), *SHAPE, dtype=torch.float32)
        for kind, (left, top, right, bottom) in enumerate((boxes.clip(0, 1) * SIDE).astype(int)):
            inside[0, kind, top:bottom, left:right] = 1
        return tokens.half(), functional.avg_pool2d(inside, PATCH)


def _scene(rng: np.random.Generator) -> tuple[Picture, Array]:
    """A head in the barn; a face or muzzle that is cropped, and perhaps set among other things; or none."""
    face, muzzle, kind = Face.random(rng), Muzzle.random(rng), rng.random()
    if kind < 0.25:
        return phone_picture(face, muzzle, SIDE * np.exp(rng.uniform(-1.3, 1)), SHAPE, rng)
    if kind < 0.45:
        picture, boxes = muzzle.close_up(rng, SIDE), np.array([[0, 0, 0, 0], [0, 0, 1, 1.0]])
    else:
        picture, boxes = phone_picture(face, muzzle, 0.9 * SIDE, SHAPE, rng, freedom=1.2)
        left, top, right, bottom = (crop := boxes[0].clip(0, 1)) * SIDE
        picture = picture[int(top) : int(bottom), int(left) : int(right)]
        boxes = (boxes - np.tile(crop[:2], 2)).clip(0) / np.tile(crop[2:] - crop[:2], 2)
    if rng.random() < 0.3:
        picture = cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    if rng.random() < 0.2:
        return resized(picture, SIDE, SIDE), boxes
    scene = yard(rng, SHAPE, None).picture.copy() if rng.random() < 0.4 else jumble(rng, SHAPE)
    if rng.random() < 0.15:
        scene[:] = scene[0, 0]
    if rng.random() < 0.12:
        return scene, 0 * boxes
    size = (np.array(picture.shape[1::-1]) * SIDE * rng.uniform(0.2, 0.9) / max(picture.shape)).astype(int)
    corner = rng.integers(SIDE - size)
    scene[corner[1] :, corner[0] :][: size[1], : size[0]] = resized(picture, *size)
    return scene, (boxes.clip(0, 1) * np.tile(size, 2) + np.tile(corner, 2)) / SIDE

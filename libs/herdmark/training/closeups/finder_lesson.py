"""Teaching the finder on simulated phone pictures."""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import generalized_box_iou_loss

from herdmark.arrays import Array, Picture
from herdmark.closeup.finder import SIDE, FinderNetwork, middles
from herdmark.sim.clutter import clutter
from herdmark.sim.face import Face
from herdmark.sim.light import Light
from herdmark.sim.muzzle import Muzzle
from herdmark.sim.phone import phone_picture
from herdmark.training.augment import relit
from herdmark.training.lesson import Lesson, quickly
from herdmark.training.recipe import Recipe
from herdmark.vision.cutout import resized


class FinderLesson(Lesson):
    network: FinderNetwork

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe, FinderNetwork())
        self._example = cache(self._made)

    def loss(self, batch: int, rng: np.random.Generator) -> Tensor:
        tokens, truth = map(torch.cat, zip(*map(self._example, self.simulated(batch, rng)), strict=True))
        logits, boxes = self.network(tokens.float())
        places, truth = middles(tokens), truth[:, :, None].expand_as(boxes)
        inside = ((places > truth[..., :2]) & (places < truth[..., 2:])).all(-1)
        weights = (inside / inside.sum(-1, keepdim=True).clamp(min=1))[inside]  # A small one counts as much.
        misfit = generalized_box_iou_loss(boxes[inside], truth[inside])
        found = functional.binary_cross_entropy_with_logits(logits, inside.float())
        return 4 * found + (misfit * weights).sum() / batch  # type: ignore[no-any-return]

    def _made(self, number: int) -> tuple[Tensor, Tensor]:
        picture, boxes = _scene(rng := np.random.default_rng([self.recipe.seed, number, 9]))
        with quickly(self.network):
            tokens = self.network.seen(relit(picture, rng))
        return tokens.half(), torch.tensor(boxes.clip(0, 1)[None], dtype=torch.float32, device=tokens.device)


def _scene(rng: np.random.Generator) -> tuple[Picture, Array]:
    """A head in the barn, a muzzle that fills the picture, or either one cropped and set among clutter."""
    face, muzzle, kind = Face.random(rng), Muzzle.random(rng), rng.random()
    if kind < 0.25:
        picture, boxes = muzzle.close_up(rng, SIDE), np.array([[0, 0, 0, 0], [0, 0, 1, 1.0]])
    else:
        head = SIDE * np.exp(rng.uniform(-1.6, 1) if kind > 0.5 else -0.1)
        picture, boxes = phone_picture(face, muzzle, head, (SIDE, SIDE), rng)
    if kind > 0.5 or kind < 0.1:
        return resized(picture, SIDE, SIDE), boxes
    if kind >= 0.25:
        left, top, right, bottom = (crop := boxes[0].clip(0, 1)) * SIDE
        picture = picture[int(top) : int(bottom), int(left) : int(right)]
        boxes = (boxes - np.tile(crop[:2], 2)) / np.tile(crop[2:] - crop[:2], 2)
    width, height = (
        np.array(picture.shape[1::-1]) * SIDE * rng.uniform(0.2, 0.95) / max(picture.shape)
    ).astype(int)
    left, top = rng.integers((SIDE - width, SIDE - height))
    barn = clutter(rng, (SIDE, SIDE))
    scene = Light.random(rng).develop(
        barn if rng.random() < 0.7 else np.full_like(barn, rng.uniform(0, 1)), rng
    )
    scene[top : top + height, left : left + width] = resized(picture, width, height)
    return scene, (boxes * np.tile((width, height), 2) + np.tile((left, top), 2)) / SIDE

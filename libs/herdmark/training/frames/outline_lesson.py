"""Teaching the outline network on close crops of simulated cows."""

from functools import cache

import numpy as np
from torch import Tensor
from torch.nn import functional

from herdmark.arrays import Array, Picture
from herdmark.sim.cow import Cow
from herdmark.sim.portraits import Shot, portrait, torso_box
from herdmark.training.augment import relit
from herdmark.training.lesson import Lesson
from herdmark.training.recipe import Recipe
from herdmark.vision.cutout import resized
from herdmark.vision.outline import SIZE, OutlineNetwork


class OutlineLesson(Lesson):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe, OutlineNetwork(pretrained=True))
        self._example = cache(lambda example: close_crop(np.random.default_rng([recipe.seed, example])))

    def loss(self, batch: int, rng: np.random.Generator) -> Tensor:
        pictures, masks = [], []
        for picture, mask in map(self._example, self.simulated(batch, rng)):
            turns, mirror = int(rng.integers(4)), rng.choice([-1, 1])
            pictures.append(relit(np.rot90(picture, turns)[:, ::mirror].copy(), rng))
            masks.append(np.rot90(mask, turns)[:, ::mirror])
        logits = self.run(pictures)
        return functional.binary_cross_entropy_with_logits(logits, logits.new_tensor(np.stack(masks)))


def close_crop(rng: np.random.Generator) -> tuple[Picture, Array]:
    while True:
        picture, figure = portrait(Cow.random(rng), Shot.random(rng, overhead=0.55), rng, rng.random() < 0.3)
        if figure.visible > 0.7:
            box = torso_box(figure, rng)
            mask = resized(figure.mask[box].astype(np.float32), SIZE // 2, SIZE // 2)
            return resized(picture[box], SIZE, SIZE), mask.clip(0, 1)

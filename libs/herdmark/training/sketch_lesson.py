"""Teaching the sketch network on whole simulated pens."""

from functools import cache

import numpy as np
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from herdmark.arrays import Array, Picture
from herdmark.sim.clip import Clip
from herdmark.sim.cow import Cow
from herdmark.training.augment import relit
from herdmark.training.lesson import Lesson
from herdmark.training.recipe import Recipe
from herdmark.vision.cutout import resized
from herdmark.vision.sketch import HEIGHT, WIDTH, SketchNetwork

PATCH = 112
FIRST_SEED = 10**6  # far from the pens that tests and drills film


class SketchLesson(Lesson):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe, SketchNetwork(pretrained=True))
        self._example = cache(lambda example: _pen(np.random.default_rng([recipe.seed, example])))

    def loss(self, batch: int, rng: np.random.Generator) -> Tensor:
        pictures, truths = [], []
        for picture, truth in map(self._example, self.simulated(batch, rng)):
            top, left = rng.integers((HEIGHT - PATCH + 1, WIDTH - PATCH + 1))
            rows, columns = slice(top, top + PATCH), slice(left, left + PATCH)
            pictures.append(relit(picture[rows, columns], rng))
            truths.append(truth[:, rows, columns])
        logits = self.run(pictures)
        return functional.binary_cross_entropy_with_logits(logits, logits.new_tensor(np.stack(truths)))


def _pen(rng: np.random.Generator) -> tuple[Picture, Array]:
    cows = {str(n): Cow.random(rng) for n in range(5)}
    walk, barn = rng.integers(FIRST_SEED, 2 * FIRST_SEED, 2).tolist()
    rendering = next(Clip(cows, 1, walk, barn, width=WIDTH * 3 // 2).renderings())
    masks = [resized(figure.mask.astype(np.float32), WIDTH, HEIGHT) > 0.5 for figure in rendering.figures]
    cores = [ndimage.binary_erosion(ndimage.binary_closing(mask), iterations=3) for mask in masks]
    return resized(rendering.picture, WIDTH, HEIGHT), np.stack([np.any(masks, 0), np.any(cores, 0)])

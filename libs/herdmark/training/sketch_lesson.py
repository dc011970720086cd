"""Teaching the sketch network on whole simulated pens."""

from functools import cache

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from herdmark.arrays import Array, Picture
from herdmark.sim.clip import Clip
from herdmark.sim.cow import Cow
from herdmark.training.augment import relit
from herdmark.vision.backbone import as_batch
from herdmark.vision.cutout import resized
from herdmark.vision.sketch import HEIGHT, WIDTH, SketchNetwork

PATCH = 112
FIRST_SEED = 10**6  # far from the pens that tests and drills film


class SketchLesson:
    def __init__(self, seed: int) -> None:
        self.network = SketchNetwork(pretrained=True)
        self._example = cache(lambda example: _pen(np.random.default_rng([seed, example])))

    def loss(self, examples: list[int], rng: np.random.Generator) -> Tensor:
        pictures, truths = [], []
        for picture, truth in map(self._example, examples):
            top, left = rng.integers((HEIGHT - PATCH + 1, WIDTH - PATCH + 1))
            rows, columns = slice(top, top + PATCH), slice(left, left + PATCH)
            pictures.append(relit(picture[rows, columns], rng))
            truths.append(truth[:, rows, columns])
        logits = self.network(as_batch(pictures))
        return functional.binary_cross_entropy_with_logits(logits, torch.from_numpy(np.stack(truths)).float())


def _pen(rng: np.random.Generator) -> tuple[Picture, Array]:
    cows = {str(n): Cow.random(rng) for n in range(5)}
    walk, barn = rng.integers(FIRST_SEED, 2 * FIRST_SEED, 2).tolist()
    rendering = next(Clip(cows, 1, walk, barn, width=WIDTH * 3 // 2).renderings())
    masks = [resized(figure.mask.astype(np.float32), WIDTH, HEIGHT) > 0.5 for figure in rendering.figures]
    cores = [ndimage.binary_erosion(ndimage.binary_closing(mask), iterations=3) for mask in masks]
    return resized(rendering.picture, WIDTH, HEIGHT), np.stack([np.any(masks, 0), np.any(cores, 0)])

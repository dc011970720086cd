"""Teaching a network for backs: on pairs of captures, or as the paper does, on a closed set of pigs."""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from herdmark.coat.loss import pair_loss
from herdmark.dorsal.back import Back
from herdmark.dorsal.network import BackNetwork, HeightMapNetwork, on_circles
from herdmark.dorsal.point_mlp import HIDDEN, PointNetwork
from herdmark.training.backs.pens import pen
from herdmark.training.backs.variation import varied
from herdmark.training.lesson import Lesson
from herdmark.training.recipe import Recipe
from herdmark.weights import default_weights
from herdmark.weights.networks import back_network, loaded

GROUP, PASSES = 8, 4  # pigs of a simulated pen, and of each
SMOOTHING = 0.1
Herd = list[list[Back]]


class PairLesson(Lesson):
    """A batch is of captures, in groups of pen-mates. A farm's few pigs alternate with simulated pens."""

    network: BackNetwork

    def __init__(self, recipe: Recipe, herd: Herd, from_default: bool = True) -> None:
        super().__init__(recipe, network := back_network(recipe.network, recipe.model_dump()))
        if from_default and isinstance(network, HeightMapNetwork):
            loaded(network, default_weights("dorsal"))
        herd = [backs for backs in herd if len(backs) > 1]
        self._real, self._animal = len(herd), cache(lambda number: network.inputs(herd[number]))
        self._pen = cache(self._simulated_pen)

    def loss(self, batch: int, rng: np.random.Generator) -> Tensor:
        size, groups = min(GROUP, self._real or GROUP), math.ceil(batch / GROUP / 2)
        real = rng.permutation(self._real)[
            : size * min((groups + int(rng.integers(2))) // 2, self._real // size)
        ]
        animals = [self._animal(number) for number in real]
        for number in rng.choice(
            max(groups, self.recipe.examples), groups - len(real) // size, replace=False
        ):
            animals += self._pen(number)[:size]
        pairs = [(animal, rng.choice(len(animal[0]), 2, replace=False)) for animal in animals]
        inputs = [
            torch.cat(parts) for parts in zip(*([part[two] for part in a] for a, two in pairs), strict=True)
        ]
        if isinstance(self.network, HeightMapNetwork):
            vectors = on_circles(self.network(*varied(inputs[0], inputs[1], groups)))
        else:
            vectors = on_circles(self.network(_moved(inputs[0], self.recipe)))
        return pair_loss(vectors, vectors.new_zeros(len(vectors)))

    def _simulated_pen(self, number: int) -> list[list[Tensor]]:
        rng = np.random.default_rng([self.recipe.seed, number, 11])
        return [self.network.inputs(backs) for backs in pen(rng, GROUP, PASSES)]


class ClassLesson(Lesson):
    """Section 2.4. Each of a batch is one cloud."""

    network: PointNetwork

    def __init__(self, recipe: Recipe, herd: Herd) -> None:
        super().__init__(recipe, back_network(recipe.network, recipe.model_dump()))
        self.classifier = nn.Linear(HIDDEN, len(herd))
        [self._clouds] = self.network.inputs([back for backs in herd for back in backs])
        self._labels = torch.tensor([label for label, backs in enumerate(herd) for _ in backs])

    def loss(self, batch: int, rng: np.random.Generator) -> Tensor:
        rows, device = rng.integers(len(self._labels), size=batch), self.classifier.weight.device
        logits = self.classifier(self.network.features(_moved(self._clouds[rows].to(device), self.recipe)))
        return functional.cross_entropy(logits, self._labels[rows].to(device), label_smoothing=SMOOTHING)

    @torch.inference_mode()
    def classes(self, backs: list[Back]) -> list[int]:
        logits = (self.classifier(self.network.features(*self.network.inputs([back]))) for back in backs)
        return [int(row.argmax()) for row in logits]


def _moved(clouds: Tensor, recipe: Recipe) -> Tensor:
    """The paper scales by up to a fifth, which would hide a pig's size where that is kept."""
    scales, shifts = 2 * torch.rand(2, len(clouds), 1, 3, device=clouds.device) - 1
    scaling, shifting = (0.2, 0.1) if recipe.network == "paper" else (0.02, 0.005)
    moved: Tensor = clouds * (1 + scaling * scales[..., :1]) + shifting * shifts
    return moved

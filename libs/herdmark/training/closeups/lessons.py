"""Teaching a close-up network: on pairs of pictures, or on tasks of a few animals each."""

from functools import lru_cache
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from herdmark.closeup import meta
from herdmark.closeup.mhaff import Mhaff
from herdmark.closeup.network import CloseUpNetwork, CompactNetwork
from herdmark.coat.batches import Portrait
from herdmark.coat.loss import pair_loss
from herdmark.modalities import CloseUp
from herdmark.training.closeups.examples import Animal, augmented, real_animals, simulated_animals
from herdmark.training.lesson import Lesson, quickly
from herdmark.training.recipe import MOST_WAYS, Recipe
from herdmark.weights import default_weights
from herdmark.weights.networks import loaded

GROUP = 16  # animals
VARIANTS = 2  # of a picture, where the frozen layers are slow and what they saw is kept
KEPT_PIXELS = 300_000_000  # about 2.5 GB of that


class CloseUpLesson(Lesson):
    """On the portraits, or with none on simulated animals."""

    network: CloseUpNetwork

    def __init__(self, recipe: Recipe, portraits: list[Portrait], network: CloseUpNetwork, views: int) -> None:
        super().__init__(recipe, network)
        side = max(112, *network.input_size)
        self.real = real_animals(portraits, side)
        self._simulated = simulated_animals(network.modality, recipe.seed + bool(portraits), views, side)
        self._kept = lru_cache(KEPT_PIXELS // side**2 // 30)(self._all_seen)

    def animal(self, number: int) -> Animal:
        """The real ones come first."""
        return self.real[number] if number < len(self.real) else self._simulated(number - len(self.real))

    def seen(self, shots: list[tuple[int, int]], rng: np.random.Generator) -> list[Tensor]:
        """What the frozen layers make of each animal's picture of that number, augmented."""
        if isinstance(self.network, CompactNetwork):
            return self._looked_at([self.animal(animal)[shot] for animal, shot in shots], rng)
        variants = [(animal, VARIANTS * shot + rng.integers(VARIANTS)) for animal, shot in shots]
        rows = [[part[row] for part in self._kept(animal)] for animal, row in variants]
        return [torch.stack(parts).float() for parts in zip(*rows, strict=True)]

    def _all_seen(self, animal: int) -> list[Tensor]:
        pictures = [picture for picture in self.animal(animal) for _ in range(VARIANTS)]
        return [part.half() for part in self._looked_at(pictures, np.random.default_rng([animal, 8]))]

    def _looked_at(self, pictures: Animal, rng: np.random.Generator) -> list[Tensor]:
        pictures = [augmented(picture, self.network.input_size, rng) for picture in pictures]
        with quickly(self.network):
            return [part.float() for part in self.network.look_at(pictures)]


class MetricLesson(CloseUpLesson):
    """Each picture must pick the other one of its animal from the whole batch.

    A few dozen real animals are soon learned by heart, so the compact network goes on seeing simulated ones.
    """

    def loss(self, batch: int, rng: np.random.Generator) -> Tensor:
        simulated = 0 if self.real and isinstance(self.network, Mhaff) else batch * GROUP // (4 if self.real else 2)
        twins = 4 * rng.permutation(max(self.recipe.examples // 2, simulated))[:simulated] + rng.integers(2)
        real = rng.permutation(len(self.real))[: batch * GROUP - 2 * simulated]
        herd = np.concatenate([real, len(self.real) + twins, len(self.real) + twins + 2]).tolist()
        seen = self.seen([(a, n) for a in herd for n in rng.choice(len(self.animal(a)), 2, replace=False)], rng)
        with quickly(self.network):
            vectors, _, commonness = self.network(*seen)
        return pair_loss(functional.normalize(vectors), commonness)


class TaskLesson(CloseUpLesson):
    """Each of a batch is a task. Batch norm keeps its statistics, so that no query tells of another."""

    def __init__(self, recipe: Recipe, portraits: list[Portrait], network: CloseUpNetwork, views: int) -> None:
        super().__init__(recipe, portraits, network, views)
        self.learner = meta.BaseLearner(network, network.features, MOST_WAYS)
        self.loop = meta.InnerLoop(
            recipe.inner_rate, recipe.inner_steps, not recipe.first_order, recipe.method == "anil"
        )
        cells = network.grid[0] * network.grid[1] if recipe.method == "cml" else None
        cooperates = recipe.method in ("cml", "ccomaml")
        self.co_learner = meta.co_learner(network.channels, cells, MOST_WAYS) if cooperates else None

    def loss(self, batch: int, rng: np.random.Generator) -> Tensor:
        self.eval()
        return torch.stack([self._loss_on(self.task(rng)) for _ in range(batch)]).mean()

    def task(self, rng: np.random.Generator) -> meta.Task:
        recipe, support, queries = self.recipe, [], []
        herd = rng.permutation(len(self.real) or max(2 * recipe.examples, recipe.ways))[: recipe.ways].tolist()
        shots = min(rng.integers(recipe.shots) + 1, *(len(self.animal(animal)) - 1 for animal in herd))
        for animal in herd:
            order = rng.permutation(len(self.animal(animal)))
            support += [(animal, n) for n in order[:shots]]
            queries += [(animal, n) for n in order[shots : shots + recipe.queries]]
        numbers = ([herd.index(a) for a, _ in support], [herd.index(a) for a, _ in queries])
        known, asked, slots = (
            torch.tensor(some, device=self.learner.head.device)
            for some in (*numbers, rng.permutation(MOST_WAYS)[: len(herd)])
        )
        return meta.Task(self.seen(support, rng), known, self.seen(queries, rng), asked, slots)

    def _loss_on(self, task: meta.Task) -> Tensor:
        if self.recipe.method != "protonet":
            return meta.meta_loss(self.learner, self.co_learner, self.recipe.gamma, task, self.loop)
        support, queries = (self.network(*seen).vectors for seen in (task.support, task.queries))
        logits = meta.prototype_logits(support, task.support_labels, queries)
        return functional.cross_entropy(logits, task.query_labels)


def close_up_lesson(recipe: Recipe, portraits: list[Portrait], from_default: bool = True) -> CloseUpLesson:
    modality, is_compact = cast(CloseUp, recipe.family), recipe.network == "compact"
    network = CompactNetwork(modality) if is_compact else Mhaff(modality, recipe.network == "paper")
    if is_compact and from_default:
        loaded(network, default_weights(modality))
    if recipe.method == "metric":
        return MetricLesson(recipe, portraits, network, views=4)
    return TaskLesson(recipe, portraits, network, views=recipe.shots + recipe.queries)

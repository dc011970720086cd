"""Teaching a close-up network: on pairs of pictures, or on tasks of a few animals each."""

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
from herdmark.training.closeups.examples import Pool
from herdmark.training.lesson import Lesson, quickly
from herdmark.training.recipe import MOST_WAYS, Recipe
from herdmark.weights import default_weights
from herdmark.weights.networks import loaded

GROUP = 16  # animals


class CloseUpLesson(Lesson):
    network: CloseUpNetwork

    def __init__(self, recipe: Recipe, network: CloseUpNetwork, pool: Pool) -> None:
        super().__init__(recipe, network)
        self.pool = pool


class MetricLesson(CloseUpLesson):
    """Each picture must pick the other one of its animal from the whole batch.

    A few dozen real animals are soon learned by heart, so the compact network goes on seeing simulated ones.
    """

    def loss(self, batch: int, rng: np.random.Generator) -> Tensor:
        simulated = batch * GROUP // 2  # pairs of look-alikes
        if self.pool.real:
            simulated = 0 if isinstance(self.network, Mhaff) else simulated // 2
        twins = 4 * rng.permutation(max(self.recipe.examples // 2, simulated))[:simulated] + rng.integers(2)
        real = rng.permutation(len(self.pool.real))[: batch * GROUP - 2 * simulated]
        herd = np.concatenate([real, len(self.pool.real) + twins, len(self.pool.real) + twins + 2]).tolist()
        seen = self.pool.seen(
            [(a, n) for a in herd for n in rng.choice(len(self.pool.animal(a)), 2, replace=False)], rng
        )
        with quickly(self.network):
            vectors, _, commonness = self.network(*seen)
        return pair_loss(functional.normalize(vectors), commonness)


class TaskLesson(CloseUpLesson):
    """Each of a batch is a task. Batch norm keeps its statistics, so that no query tells of another."""

    def __init__(self, recipe: Recipe, network: CloseUpNetwork, pool: Pool) -> None:
        super().__init__(recipe, network, pool)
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
        animals = len(self.pool.real) or max(2 * recipe.examples, recipe.ways)
        herd = rng.permutation(animals)[: recipe.ways].tolist()
        shots = min(int(rng.integers(recipe.shots)) + 1, *(len(self.pool.animal(a)) - 1 for a in herd))
        for animal in herd:
            order = rng.permutation(len(self.pool.animal(animal)))
            support += [(animal, n) for n in order[:shots]]
            queries += [(animal, n) for n in order[shots : shots + recipe.queries]]
        numbers = ([herd.index(a) for a, _ in support], [herd.index(a) for a, _ in queries])
        known, asked, slots = (
            torch.tensor(some, device=self.learner.head.device)
            for some in (*numbers, rng.permutation(MOST_WAYS)[: len(herd)])
        )
        return meta.Task(self.pool.seen(support, rng), known, self.pool.seen(queries, rng), asked, slots)

    def _loss_on(self, task: meta.Task) -> Tensor:
        if self.recipe.method != "protonet":
            return meta.meta_loss(self.learner, self.co_learner, self.recipe.gamma, task, self.loop)
        support, queries = (self.network(*seen).vectors for seen in (task.support, task.queries))
        logits = meta.prototype_logits(support, task.support_labels, queries)
        return functional.cross_entropy(logits, task.query_labels)


def close_up_lesson(
    recipe: Recipe, portraits: list[Portrait] | Pool, from_default: bool = True
) -> CloseUpLesson:
    """With no portraits, on simulated animals. Lessons on one kind of network may share a pool."""
    modality, is_compact = cast(CloseUp, recipe.family), recipe.network == "compact"
    network = CompactNetwork(modality) if is_compact else Mhaff(modality, recipe.network == "paper")
    if is_compact and from_default:
        loaded(network, default_weights(modality))
    pool = portraits if isinstance(portraits, Pool) else Pool(recipe, network, portraits)
    return (MetricLesson if recipe.method == "metric" else TaskLesson)(recipe, network, pool)

"""The one training loop."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from herdmark.training.recipe import Recipe


class Lesson(Protocol):
    """What a model family brings to training."""

    @property
    def network(self) -> nn.Module: ...

    def loss(self, examples: list[int], rng: np.random.Generator) -> Tensor: ...


def fit(lesson: Lesson, recipe: Recipe) -> Iterator[float]:
    """Trains the lesson's network in place, yielding each step's loss."""
    rng = np.random.default_rng(recipe.seed)
    network = lesson.network.train()
    optimiser = torch.optim.AdamW(network.parameters(), recipe.learning_rate, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, recipe.learning_rate, total_steps=recipe.steps, pct_start=0.08
    )
    for _ in range(recipe.steps):
        loss = lesson.loss(rng.choice(recipe.examples, recipe.batch, replace=False).tolist(), rng)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        yield loss.item()
    network.eval()

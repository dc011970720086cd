"""Learning to learn a few animals: CCoMAML, and the methods that it is compared with."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional

from herdmark.closeup.network import Reading

CO_WIDTH = 64
PROTOTYPE_SHARPNESS = 14.0


class Task(NamedTuple):
    """What the frozen layers saw of some animals. Labels count from 0, and `slots` has each one's output."""

    support: list[Tensor]
    support_labels: Tensor
    queries: list[Tensor]
    query_labels: Tensor
    slots: Tensor


@dataclass(frozen=True)
class InnerLoop:
    rate: float
    steps: int
    second_order: bool
    head_only: bool = False  # as in ANIL


class BaseLearner(nn.Module):
    """A network with a linear head. The head has more outputs than a task needs, so one serves any task."""

    def __init__(self, network: nn.Module, features: int, slots: int) -> None:
        super().__init__()
        self.network, self.head = network, nn.Parameter(torch.zeros(slots, features))

    def adapted(self, task: Task, loop: InnerLoop) -> tuple[Tensor, Tensor]:
        """Equation 3 on the support. Returns the queries' logits and spatial features."""
        body, head = dict[str, Tensor](self.network.named_parameters()), self.head[task.slots]
        vectors = self.network(*task.support).vectors
        for step in range(loop.steps):
            if step and not loop.head_only:
                vectors = functional_call(self.network, body, tuple(task.support)).vectors
            loss = functional.cross_entropy(vectors @ head.T, task.support_labels)
            learning = [head] if loop.head_only else [head, *body.values()]
            slopes = torch.autograd.grad(loss, learning, create_graph=loop.second_order)
            head, *moved = (value - loop.rate * slope for value, slope in zip(learning, slopes, strict=True))
            body |= dict(zip(body, moved, strict=False))
        reading: Reading = functional_call(self.network, body, tuple(task.queries))
        return reading.vectors @ head.T, reading.spatial


def co_learner(channels: int, cells: int | None, slots: int) -> nn.Module:
    """Section 6.2.1. Given the number of `cells` it is CML's, which flattens where CCoMAML's pools."""
    return nn.Sequential(
        nn.Conv2d(channels, CO_WIDTH, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(CO_WIDTH, CO_WIDTH, 3, padding=1),
        nn.ReLU(),
        nn.Identity() if cells else nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(CO_WIDTH * (cells or 1), CO_WIDTH),
        nn.ReLU(),
        nn.Linear(CO_WIDTH, slots),
    )


def meta_loss(
    learner: BaseLearner, co: nn.Module | None, gamma: float, task: Task, loop: InnerLoop
) -> Tensor:
    """Equation 6, whose L2 term is the optimiser's. The co-learner takes no part in the inner loop."""
    logits, spatial = learner.adapted(task, loop)
    loss = functional.cross_entropy(logits, task.query_labels)
    if co is None:
        return loss
    return loss + gamma * functional.cross_entropy(co(spatial)[:, task.slots], task.query_labels)


def prototype_logits(support: Tensor, labels: Tensor, queries: Tensor) -> Tensor:
    """Prototypical Networks, on cosines."""
    prototypes = functional.one_hot(labels).T.to(support.dtype) @ support
    return PROTOTYPE_SHARPNESS * functional.normalize(queries) @ functional.normalize(prototypes).T

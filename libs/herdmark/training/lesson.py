"""What a model family brings to training."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from herdmark.arrays import Picture
from herdmark.training.recipe import Recipe
from herdmark.vision.backbone import as_batch


class Lesson(nn.Module, ABC):
    """All that it must remember to be resumed is in its parameters and buffers."""

    def __init__(self, recipe: Recipe, network: nn.Module) -> None:
        super().__init__()
        self.recipe, self.network = recipe, network

    @abstractmethod
    def loss(self, batch: int, rng: np.random.Generator) -> Tensor: ...

    def pauses_before(self, step: int) -> bool:
        """Asked before each step: whether `prepare` is due."""
        return False

    def prepare(self, rng: np.random.Generator) -> None:
        """Called on the first worker alone. The others then take its state."""

    def stepped(self, step: int) -> None: ...

    def review(self, tenths: int) -> None:
        """Called after each tenth of the steps, the last included."""

    def simulated(self, batch: int, rng: np.random.Generator) -> list[int]:
        """The numbers of some simulated examples."""
        numbers: list[int] = rng.choice(self.recipe.examples, batch, batch > self.recipe.examples).tolist()
        return numbers

    def run(self, pictures: Sequence[Picture]) -> Any:
        """The network's output, at full precision."""
        with quickly(self.network):
            output = self.network(as_batch(pictures, self.network))
        return output.float() if isinstance(output, Tensor) else [part.float() for part in output]


def quickly(network: nn.Module) -> torch.autocast:
    """In bfloat16, where that is quicker."""
    device = next(network.parameters()).device.type
    able = (
        torch.cuda.is_bf16_supported()
        if device == "cuda"
        else torch.cpu.get_capabilities().get("avx512_bf16")
    )
    return torch.autocast(device, torch.bfloat16, enabled=bool(able))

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

    def review(self, tenths: int) -> None:
        """Called after each tenth of the steps, the last included."""

    def simulated(self, batch: int, rng: np.random.Generator) -> list[int]:
        """The numbers of some simulated examples."""
        numbers: list[int] = rng.choice(self.recipe.examples, batch, batch > self.recipe.examples).tolist()
        return numbers

    def run(self, pictures: Sequence[Picture]) -> Any:
        """The network's output at full precision. It is worked out in bfloat16 where that is quicker."""
        batch = as_batch(pictures, self.network)
        quick = torch.cuda.is_bf16_supported() if batch.is_cuda else _cpu_has_bfloat16()
        with torch.autocast(batch.device.type, torch.bfloat16, enabled=quick):
            output = self.network(batch)
        return output.float() if isinstance(output, Tensor) else [part.float() for part in output]


def _cpu_has_bfloat16() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))

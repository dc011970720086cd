"""What every network for backs does, and the compact one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from herdmark.arrays import Array
from herdmark.dorsal.back import Back
from herdmark.dorsal.canvas import COLUMNS, ROWS, canvases_of
from herdmark.vision.cutout import Cutout

ANGLES = 64
AT_ONCE = 32


class BackNetwork(nn.Module, ABC):
    """Its forward pass gives ANGLES numbers for each back."""

    input_size: tuple[int, int]

    @abstractmethod
    def inputs(self, backs: Sequence[Back]) -> list[Tensor]: ...

    @torch.inference_mode()
    def embed(self, cutouts: list[Cutout]) -> Array:
        """n × 1 × (2 × ANGLES + 1). The last is the plainness that a gallery expects, and no back has any."""
        embeddings = np.zeros((len(cutouts), 1, 2 * ANGLES + 1), np.float32)
        for first in range(0, len(cutouts), AT_ONCE):
            inputs = self.inputs([Back.of(cutout) for cutout in cutouts[first : first + AT_ONCE]])
            embeddings[first : first + AT_ONCE, 0, :-1] = on_circles(self(*inputs)).cpu().numpy()
        return embeddings

    def tensors(self, *arrays: Array) -> list[Tensor]:
        device = next(self.parameters()).device
        return [torch.as_tensor(array, dtype=torch.float32, device=device) for array in arrays]


def on_circles(angles: Tensor) -> Tensor:
    """Unit vectors whose cosine depends on nothing but the differences between two backs' numbers.

    So whatever all the pigs of a new breed have in common does not make them look alike.
    """
    vectors: Tensor = torch.cat([angles.cos(), angles.sin()], 1) / angles.shape[1] ** 0.5
    return vectors


class HeightMapNetwork(BackNetwork):
    """A camera above sees one height at each place, so convolutions can do a point network's work."""

    input_size = (ROWS, COLUMNS)

    def __init__(self) -> None:
        super().__init__()
        self.cells = nn.Sequential(
            *_block(4, 24, 5, 2), *_block(24, 32), *_block(32, 48, 3, 2), *_block(48, 48), *_block(48, 48)
        )
        self.narrowed = nn.Sequential(nn.Conv2d(48, 20, 1, bias=False), nn.BatchNorm2d(20), nn.Flatten())
        self.from_shape = nn.Linear(20 * ROWS * COLUMNS // 16, ANGLES, bias=False)
        self.from_size = nn.Linear(3, ANGLES, bias=False)

    def inputs(self, backs: Sequence[Back]) -> list[Tensor]:
        return self.tensors(*canvases_of(backs))

    def forward(self, canvases: Tensor, sizes: Tensor) -> Tensor:
        cells = self.cells(_reliefs(canvases).contiguous(memory_format=torch.channels_last))
        angles: Tensor = 0.5 * self.from_shape(self.narrowed(cells)) + 10 * self.from_size(sizes)
        return angles


def _reliefs(canvases: Tensor) -> Tensor:
    """What tells pigs apart is a fiftieth of what a nod does, so each scale gets a channel of its own."""
    heights, mask = canvases.split(1, 1)
    spine = heights[:, :, ROWS // 2 - 3 : ROWS // 2 + 3].mean(2, keepdim=True)
    sections = heights - spine
    usual = (sections * mask).sum(3, keepdim=True) / (mask.sum(3, keepdim=True) + 0.1)
    carriage = functional.avg_pool2d(functional.pad(spine, (8, 8, 0, 0), "replicate"), (1, 17), 1)
    return torch.cat(
        [8 * sections * mask, 50 * (sections - usual) * mask, 70 * (spine - carriage) * mask, mask], 1
    )


def _block(channels: int, width: int, side: int = 3, stride: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(channels, width, side, stride, side // 2, bias=False), nn.BatchNorm2d(width), nn.SiLU()]

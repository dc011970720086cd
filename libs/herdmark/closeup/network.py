"""What every close-up network does, and the compact one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from timm.models.resnet import BasicBlock, downsample_conv
from torch import Tensor, nn
from torch.nn import functional

from herdmark.arrays import Array, Picture
from herdmark.closeup.frozen import early_stages
from herdmark.modalities import CloseUp
from herdmark.vision.backbone import as_batch
from herdmark.vision.cutout import Cutout, resized
from herdmark.vision.hub import RESNET_18

SIZES: dict[CloseUp, tuple[int, int]] = {"face": (96, 48), "muzzle": (80, 96)}
COMMON = 0.2  # the most that counts against a match between two ordinary looks, such as all-black faces
AT_ONCE = 32


class Reading(NamedTuple):
    vectors: Tensor  # of length √features
    spatial: Tensor  # n × channels × rows × columns
    commonness: Tensor


class CloseUpNetwork(nn.Module, ABC):
    """Its forward pass begins from what its frozen layers saw, so that training can keep that."""

    features: int
    channels: int  # of its spatial features
    stride: int
    framings: Array = np.zeros((1, 4))  # the share cut off each edge, in each of the looks that are averaged

    def __init__(self, modality: CloseUp, input_size: tuple[int, int]) -> None:
        super().__init__()
        self.modality, self.input_size = modality, input_size
        self.grid = (input_size[0] // self.stride, input_size[1] // self.stride)

    @abstractmethod
    def seen(self, batch: Tensor) -> list[Tensor]: ...

    def prepared(self, picture: Picture) -> Picture:
        """With its contrast stretched. A face is grey, so that infrared looks like daylight."""
        picture = resized(picture, *self.input_size[::-1])
        grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
        low, high = np.quantile(grey[::2, ::2], (0.01, 0.99))
        tones = (255 * (np.arange(256) - low) / max(high - low, 24)).clip(0, 255).astype(np.uint8)
        return cv2.LUT(np.dstack([grey] * 3) if self.modality == "face" else picture, tones)

    def look_at(self, pictures: Sequence[Picture]) -> list[Tensor]:
        return self.seen(as_batch([self.prepared(picture) for picture in pictures], self))

    def embed(self, cutouts: list[Cutout]) -> Array:
        return self.embed_pictures([cutout.picture for cutout in cutouts])

    @torch.inference_mode()
    def embed_pictures(self, pictures: list[Picture]) -> Array:
        """n × 1 × (features + 1): the unit vector and the commonness."""
        embeddings = np.zeros((len(pictures), 1, self.features + 1), np.float32)
        for first in range(0, len(pictures), AT_ONCE):
            some = pictures[first : first + AT_ONCE]
            readings = [self(*self.look_at([_trimmed(p, *edges) for p in some])) for edges in self.framings]
            vectors, _, commonness = (torch.stack(parts).mean(0) for parts in zip(*readings, strict=True))
            rows = torch.column_stack([functional.normalize(vectors), commonness])
            embeddings[first : first + AT_ONCE, 0] = rows.cpu().numpy()
        return embeddings


class Summary(nn.Linear):
    """From a map of features to a reading. The map is not pooled, because where a mark is tells."""

    def __init__(self, cells: int, features: int) -> None:
        super().__init__(cells, features + 1)

    def read(self, cells: Tensor, spatial: Tensor) -> Reading:
        output = self(cells.flatten(1)).to(self.weight.dtype)
        vectors = functional.normalize(output[:, 1:]) * (self.out_features - 1) ** 0.5
        return Reading(vectors, spatial, COMMON * output[:, 0].sigmoid())


class CompactNetwork(CloseUpNetwork):
    """ResNet-18's first two stages, frozen, and two small residual blocks."""

    features, channels, stride = 128, 96, 16
    framings = np.vstack([np.zeros(4), np.diag([0.12, 0.07, 0.12, 0.07])])

    def __init__(self, modality: CloseUp) -> None:
        super().__init__(modality, SIZES[modality])
        self.blocks = nn.Sequential(
            residual(128, self.channels, 1), residual(self.channels, self.channels, 2)
        )
        self.cells = nn.Sequential(nn.Conv2d(self.channels, 32, 1, bias=False), nn.BatchNorm2d(32))
        self.summary = Summary(32 * self.grid[0] * self.grid[1], self.features)

    def seen(self, batch: Tensor) -> list[Tensor]:
        return [early_stages(RESNET_18, 2)(batch)]

    def forward(self, early: Tensor) -> Reading:
        spatial = self.blocks(early)
        return self.summary.read(self.cells(spatial), spatial)


def _trimmed(picture: Picture, left: float, top: float, right: float, bottom: float) -> Picture:
    height, width = picture.shape[:2]
    return picture[
        int(top * height) : height - int(bottom * height), int(left * width) : width - int(right * width)
    ]


def residual(channels: int, width: int, stride: int) -> nn.Module:
    return BasicBlock(channels, width, stride, downsample_conv(channels, width, 1, stride))

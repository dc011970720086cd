"""Features at a quarter of a frame's size that have seen a whole animal, however near she is."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from herdmark.arrays import Picture
from herdmark.vision.backbone import dilated_block, resnet_stages
from herdmark.vision.cutout import resized

STRIDE = 4
MULTIPLE = 32  # of which the input's sides must be


class Pyramid(nn.Module):
    def __init__(self, outputs: int, pretrained: bool) -> None:
        super().__init__()
        self.stages = resnet_stages(3, pretrained)
        self.context = nn.Sequential(nn.AvgPool2d(2), *dilated_block(256, 1, 96), *dilated_block(96, 2, 96))
        self.merges = nn.ModuleList(
            [
                nn.Sequential(*dilated_block(96 + 256, 1, 96), *dilated_block(96, 2, 96)),
                nn.Sequential(*dilated_block(96 + 128, 1, 64), *dilated_block(64, 2, 64)),
                nn.Sequential(*dilated_block(64 + 64, 1, 32)),
            ]
        )
        self.head = nn.Conv2d(32, outputs, 3, padding=1)

    def forward(self, batch: Tensor) -> Tensor:
        levels = []
        for stage in self.stages:
            levels.append(batch := stage(batch))
        features = self.context(batch)
        for merge, level in zip(self.merges, reversed(levels), strict=True):
            enlarged = functional.interpolate(features, scale_factor=2.0, mode="bilinear")
            features = merge(torch.cat([enlarged.to(level.dtype), level], 1))
        maps: Tensor = self.head(features)
        return maps


def fitted(picture: Picture, side: int) -> Picture:
    """With about the area of a 16:9 frame whose long side is `side`, and sides that a Pyramid takes."""
    height, width = picture.shape[:2]
    scale = scale_to(picture.shape[:2], side) / MULTIPLE
    return resized(picture, *(MULTIPLE * max(1, round(length * scale)) for length in (width, height)))


def scale_to(shape: tuple[int, ...], side: int) -> float:
    return float(0.75 * side / (shape[0] * shape[1]) ** 0.5)

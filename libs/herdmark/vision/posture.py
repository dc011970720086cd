"""Standing or lying, on which side, and facing where: read from an animal's cutout."""

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from herdmark.arrays import Picture
from herdmark.vision.backbone import as_batch, resnet_stages
from herdmark.vision.cutout import Cutout, resized
from herdmark.vision.view import BEHAVIOURS, DIRECTIONS, Posture

SIZE = 96
BACKGROUND = (0, 64, 255)  # No grey coat can be mistaken for it, so the silhouette always shows.


class PostureNetwork(nn.Module):
    input_size = (SIZE, SIZE)

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        self.trunk = resnet_stages(3, pretrained)
        self.head = nn.Sequential(
            nn.Conv2d(256, 128, 3, stride=2, padding=1, bias=False),
            nn.BatchNorm2d(128),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(128 * 9, len(BEHAVIOURS) + len(DIRECTIONS)),
        )

    def forward(self, batch: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.head(self.trunk(batch))
        return logits[:, : len(BEHAVIOURS)], logits[:, len(BEHAVIOURS) :]

    @torch.inference_mode()
    def read(self, cutouts: list[Cutout]) -> list[Posture]:
        """The mean of her picture's reading and its mirror image's: where they differ, we are unsure."""
        if not cutouts:
            return []
        batch = as_batch([silhouette(cutout) for cutout in cutouts], self)
        behaviours, directions = (logits.softmax(1).cpu().numpy() for logits in self(batch))
        swapped, mirrored = (logits.softmax(1).cpu().numpy() for logits in self(batch.flip(3)))
        behaviours = (behaviours + swapped[:, [0, 2, 1]]) / 2
        directions = (directions + mirrored[:, (180 - DIRECTIONS) % 360 // 15]) / 2
        return [Posture(*pair) for pair in zip(behaviours, directions, strict=True)]


def silhouette(cutout: Cutout) -> Picture:
    """The animal alone, in grey, centred on a square."""
    grey = cv2.cvtColor(cutout.picture, cv2.COLOR_RGB2GRAY)
    height, width = grey.shape
    side = round(1.08 * max(height, width))
    square = np.full((side, side, 3), BACKGROUND, np.uint8)
    top, left = (side - height) // 2, (side - width) // 2
    square[top : top + height, left : left + width][cutout.mask] = grey[cutout.mask, None]
    return resized(square, SIZE, SIZE)

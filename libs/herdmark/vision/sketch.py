"""A quick segmenter that knows only simulated pens. It stands in for the teacher in drills and tests."""

import cv2
import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, nn

from herdmark.arrays import Array, Picture
from herdmark.vision.backbone import as_batch, dilated_block, resnet_stages
from herdmark.vision.cutout import resized
from herdmark.vision.detections import Detections
from herdmark.vision.instances import MIN_PIXELS, detections_from

HEIGHT, WIDTH = 176, 320


class SketchNetwork(nn.Module):
    input_size = (HEIGHT, WIDTH)

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        self.trunk = resnet_stages(2, pretrained)
        self.head = nn.Sequential(
            *dilated_block(128, 2), *dilated_block(64, 1), nn.Conv2d(64, 2 * 64, 1), nn.PixelShuffle(8)
        )

    def forward(self, batch: Tensor) -> Tensor:
        """Logits of each pixel's being on an animal, and of its being deep inside one."""
        logits: Tensor = self.head(self.trunk(batch))
        return logits

    @torch.inference_mode()
    def find_in_each(self, pictures: list[Picture]) -> list[Detections]:
        batch = as_batch([resized(picture, WIDTH, HEIGHT) for picture in pictures], self)
        chances = self(batch).sigmoid().cpu().numpy()
        return [_parted(picture, *maps) for picture, maps in zip(pictures, chances, strict=True)]


def _parted(picture: Picture, body: Array, core: Array) -> Detections:
    """Animals touch, but their cores do not. Each pixel goes to the nearest core."""
    height, width = picture.shape[:2]
    cores, count = ndimage.label(ndimage.binary_opening(core > 0.5, iterations=2))
    distance, nearest = ndimage.distance_transform_edt(cores == 0, return_indices=True)
    owner = (cores[tuple(nearest)] * (distance < 12)).astype(np.uint16)
    owner = cv2.resize(owner, (width, height), interpolation=cv2.INTER_NEAREST)
    inside = resized(body, width, height) > 0.5
    masks = {n: inside & (owner == n) for n in range(1, count + 1)}
    masks = {n: mask for n, mask in masks.items() if mask.sum() >= MIN_PIXELS}
    return detections_from(picture, list(masks.values()), np.array([core[cores == n].max() for n in masks]))

"""Where in a picture the faces and muzzles are: a small head on a frozen vision transformer."""

import cv2
import numpy as np
import torch
from scipy import ndimage
from scipy.special import expit
from torch import Tensor, nn

from herdmark.arrays import Array, Picture
from herdmark.closeup.frozen import patches
from herdmark.modalities import CLOSE_UPS
from herdmark.vision.backbone import as_batch
from herdmark.vision.cutout import resized
from herdmark.vision.hub import SMALL_VIT

SIDE, PATCH = 224, 14
FINER = 8  # than the patches, in placing an edge
WEAKER = 0.5  # What is less sure than this, against the surest, is taken for clutter.


class FinderNetwork(nn.Module):
    input_size = (SIDE, SIDE)

    def __init__(self) -> None:
        super().__init__()
        self.head = nn.Sequential(
            nn.Dropout2d(0.3),  # It must not lean on the few features that only simulated cows have.
            nn.Conv2d(384, 48, 1),
            nn.ReLU(),
            nn.Conv2d(48, len(CLOSE_UPS), 3, padding=1, padding_mode="replicate"),
        )

    def seen(self, picture: Picture) -> Tensor:
        """At the area of the input size, and in about the picture's own shape."""
        stretch = np.sqrt(np.clip(picture.shape[1] / picture.shape[0], 1 / 3, 3))
        width, height = (PATCH * round(SIDE / PATCH * factor) for factor in (stretch, 1 / stretch))
        return patches(SMALL_VIT, as_batch([resized(picture, width, height)], self))

    def forward(self, tokens: Tensor) -> Tensor:
        """For each kind and patch, the logit of being in one."""
        logits: Tensor = self.head(tokens)
        return logits

    @torch.inference_mode()
    def find_in_each(self, pictures: list[Picture]) -> list[list[Array]]:
        """For each picture and kind, the boxes as fractions of the picture."""
        return [list(map(_boxes, self(self.seen(picture))[0].cpu().numpy())) for picture in pictures]


def _boxes(logits: Array) -> Array:
    """Each has the middle and the spread of a region, so that a stray patch hardly moves it."""
    chances = cv2.resize(expit(logits), None, fx=FINER, fy=FINER)
    regions, count = ndimage.label(chances > 0.5)
    found = [np.argwhere(regions == number + 1)[:, ::-1] + 0.5 for number in range(count)]
    peaks = [logits[tuple((region // FINER).astype(int).T[::-1])].max() for region in found]
    sure = [region for region, peak in zip(found, peaks, strict=True) if peak >= WEAKER * max(peaks)]
    boxes = [region.mean(0) + np.sqrt(3) * region.std(0) * [[-1], [1]] for region in sure]
    return (np.reshape(boxes, (-1, 2, 2)) / chances.shape[::-1]).reshape(-1, 4).clip(0, 1)  # type: ignore[no-any-return]

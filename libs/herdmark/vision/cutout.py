"""One animal cut from a picture."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from herdmark.arrays import Array, Mask, Picture

MAX_SIDE = 384  # More than any model here looks at, and enough for a person to recognise her.


@dataclass(frozen=True)
class Cutout:
    """A crop round an animal, and which of its pixels are hers."""

    picture: Picture
    mask: Mask

    def __post_init__(self) -> None:
        if self.mask.shape != self.picture.shape[:2] or not self.mask.any():
            raise ValueError("a cutout needs a mask of its picture's size with an animal in it")

    @classmethod
    def around(cls, picture: Picture, mask: Mask) -> Self:
        left, top, right, bottom = box_of(mask)
        crop, kept = picture[top:bottom, left:right], mask[top:bottom, left:right]
        crop = shrunk(crop, MAX_SIDE)
        return cls(crop.copy(), resized(kept.astype(np.uint8) * 255, crop.shape[1], crop.shape[0]) > 64)

    @classmethod
    def whole(cls, picture: Picture) -> Self:
        """Of a close-up, all is hers."""
        small = shrunk(picture, MAX_SIDE).copy()
        return cls(small, np.ones(small.shape[:2], bool))

    def spotlit(self, longest: int) -> Picture:
        """For people to look at: whatever is not her is dimmed, so that it is plain who is meant."""
        light = 0.5 + 0.5 * cv2.GaussianBlur(self.mask.astype(np.float32), (0, 0), 1.5)
        return shrunk((self.picture * light[..., None]).astype(np.uint8), longest)


def box_of(mask: Mask) -> tuple[int, int, int, int]:
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return left, top, left + width, top + height


def resized(image: Array, width: int, height: int) -> Array:
    smaller = width * height < image.shape[0] * image.shape[1]
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if smaller else cv2.INTER_LINEAR)


def shrunk(image: Array, longest: int) -> Array:
    """No larger than `longest` a side, and never enlarged."""
    height, width = image.shape[:2]
    scale = longest / max(height, width)
    return (
        image if scale >= 1 else resized(image, max(1, round(width * scale)), max(1, round(height * scale)))
    )


def largest_piece(mask: Mask) -> Mask:
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    return labels == 1 + stats[1:, cv2.CC_STAT_AREA].argmax() if count > 1 else mask

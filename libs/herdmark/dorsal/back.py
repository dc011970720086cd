"""An animal's back, laid out straight: a map of heights from her rump to her neck."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import cv2
import numpy as np

from herdmark.arrays import Array, Mask, Picture
from herdmark.vision.cutout import Cutout

CELL = 0.01  # metres
STORED_IN = 0.0001  # metres
ZOOM = 3  # of a picture for people


class Size(NamedTuple):
    """In metres."""

    length: float | None  # not known, if her shoulders were out of view
    width: float
    height: float


@dataclass(frozen=True)
class Back:
    heights: Array  # across × along, in metres above the floor, and 0 beside her. The spine is the middle.

    @cached_property
    def mask(self) -> Mask:
        return self.heights > 0

    @cached_property
    def ridge(self) -> Array:
        ridge: Array = self.heights.max(0)
        return ridge

    @cached_property
    def size(self) -> Size:
        """Of the broadest and the highest third, which neither noise nor an ear can move much."""
        width, height = (np.sort(some)[-len(some) // 3 :].mean() for some in (self.mask.sum(0), self.ridge))
        return Size(*(round(float(metres), 3) for metres in (len(self.ridge) * CELL, width * CELL, height)))

    @property
    def points(self) -> Array:
        """n × 3: ahead of the rump, to her left, and up."""
        across, along = np.nonzero(self.mask)
        middle = (len(self.heights) - 1) / 2
        return np.column_stack([along * CELL, (middle - across) * CELL, self.heights[self.mask]])

    @property
    def cutout(self) -> Cutout:
        """As it is stored: red and green hold the high and the low byte of each height."""
        high, low = np.divmod(np.rint(self.heights / STORED_IN), 256)
        return Cutout(np.dstack([high, low, np.zeros_like(low)]).astype(np.uint8), self.mask)

    @classmethod
    def of(cls, cutout: Cutout) -> Self:
        return cls((cutout.picture @ np.array([256, 1, 0]) * STORED_IN).astype(np.float32))

    def picture(self) -> Picture:
        """For people: lit from one side, with a contour every two centimetres. Her head was on the right."""
        heights = cv2.resize(filled(self.heights, self.mask), None, None, ZOOM, ZOOM, cv2.INTER_CUBIC)
        down, ahead = np.gradient(heights, CELL / ZOOM)
        light = 0.35 + 0.7 * ((1 + 0.6 * down + 0.6 * ahead) / np.sqrt(1.7 * (1 + down**2 + ahead**2))).clip(
            0
        )
        contours = np.hypot(*np.gradient(heights // 0.02)) > 0
        skin = (light * (1 - 0.12 * contours))[..., None] * (255, 214, 200)
        inside = cv2.resize(self.mask.astype(np.float32), heights.shape[::-1])[..., None] > 0.5
        picture: Picture = np.where(inside, skin.clip(0, 255), 40).astype(np.uint8)
        return picture


def filled(heights: Array, known: Mask) -> Array:
    """Each unknown cell takes the mean of the known ones nearest to it."""
    result, weights = np.where(known, heights, 0).astype(np.float32), known.astype(np.float32)
    layers = np.dstack([result, weights])
    for reach in (1, 2.5, 6):
        total, weight = cv2.split(cv2.GaussianBlur(layers, (0, 0), reach))
        found = ~known & (weight > 0.05)
        result[found], known = total[found] / weight[found], known | found
    return np.where(known, result, result[known].min())

"""Laying one muzzle's beads and ridges over another's, as with fingerprints."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from herdmark.arrays import Array, Picture
from herdmark.vision.cutout import resized

SIZE = (304, 384)
POINTS = 800
DISTINCT = 0.85  # A point's best match counts if it is so much nearer than the next.
SLACK = 8  # pixels, because a muzzle is not flat


@dataclass(frozen=True)
class Print:
    places: Array
    looks: Array

    @classmethod
    def of(cls, picture: Picture) -> Self:
        """The rim is left out. A hand, a bar or a date stamp there may be in every photograph."""
        grey = cv2.createCLAHE(3, (8, 8)).apply(
            cv2.cvtColor(resized(picture, *SIZE[::-1]), cv2.COLOR_RGB2GRAY)
        )
        middle, mask = (SIZE[1] // 2, SIZE[0] // 2), np.zeros(SIZE, np.uint8)
        cv2.ellipse(mask, middle, middle, 0, 0, 360, 1, cv2.FILLED)
        points, looks = cv2.SIFT.create(POINTS, contrastThreshold=0.02).detectAndCompute(grey, mask)
        places = np.array([point.pt for point in points], np.float32).reshape(-1, 2)
        return cls(places, np.reshape(looks if points else [], (-1, 128)).astype(np.uint8))

    def agreement(self, other: Self) -> int:
        """How many places look alike in the two, and also lie alike."""
        if min(len(self.places), len(other.places)) < 2:
            return 0
        nearest = cv2.BFMatcher().knnMatch(self.looks.astype(np.float32), other.looks.astype(np.float32), 2)
        clear = [(a.queryIdx, a.trainIdx) for a, b in nearest if a.distance < DISTINCT * b.distance]
        if len(clear) < 4:
            return 0
        ours, theirs = (
            whose.places[list(rows)]
            for whose, rows in zip((self, other), zip(*clear, strict=True), strict=True)
        )
        warp, fits = cv2.estimateAffine2D(ours, theirs, ransacReprojThreshold=SLACK)
        if warp is None or not 0.2 < np.linalg.det(warp[:, :2]) < 5:
            return 0
        # One place may be several points.
        return min(len(np.unique(side[fits[:, 0] > 0].round(), axis=0)) for side in (ours, theirs))

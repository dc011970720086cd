"""The floor under a depth camera."""

from dataclasses import dataclass

import numpy as np

from herdmark.arrays import Array

SAMPLE, GUESSES = 1500, 120
THICKNESS = 0.015  # of the distance
BELOW = 0.3  # metres. A gutter or a step may lie lower than the floor, but little lies lower than this.
MOST_TILT = np.radians(50)
LEAST_SHARE = 0.04


@dataclass(frozen=True)
class Floor:
    axes: Array  # as the camera sees them: the picture's right and its top, along the floor, and upwards
    camera_height: float

    def levelled(self, points: Array) -> Array:
        level: Array = (points.reshape(-1, 3) @ self.axes.T).reshape(points.shape)
        level[..., 2] += self.camera_height
        return level


def floor_among(points: Array) -> Floor | None:
    """The largest plane that faces the camera and has next to nothing behind it."""
    rng, measured = np.random.default_rng(0), np.flatnonzero(points[..., 2])
    if len(measured) < SAMPLE:
        return None
    sample = points.reshape(-1, 3)[rng.choice(measured, SAMPLE)].astype(float)
    far = sample[sample[:, 2] >= np.quantile(sample[:, 2], 0.65)]
    first, second, third = far[rng.integers(len(far), size=(3, GUESSES))]
    ups = np.cross(second - first, third - first)
    ups *= -np.sign(ups[:, 2:]) / np.linalg.norm(ups, axis=1, keepdims=True).clip(1e-12)
    heights = ups @ sample.T - (ups * first).sum(1, keepdims=True)
    on = np.abs(heights) < THICKNESS * sample[:, 2]
    merits = (on.mean(1) - 2 * (heights < -BELOW).mean(1)) * (-ups[:, 2] > np.cos(MOST_TILT))
    if merits.max() < LEAST_SHARE:
        return None
    floor = on[merits.argmax()]
    for _ in range(3):
        centre, up = sample[floor].mean(0), np.linalg.eigh(np.cov(sample[floor].T))[1][:, 0]
        floor = np.abs((sample - centre) @ up) <= THICKNESS * sample[:, 2]
    up *= -np.sign(up[2])
    right = np.array([1, 0, 0]) - up[0] * up
    right /= np.linalg.norm(right)
    return Floor(np.array([right, np.cross(up, right), up], np.float32), float(-centre @ up))

"""Smooth random fields: the raw material of coats, dirt and floors."""

from functools import cache

import cv2
import numpy as np
from scipy import ndimage

from herdmark.arrays import Array

PERIOD = 96


@cache
def _volume() -> Array:
    white = np.random.default_rng(0).standard_normal((PERIOD,) * 3, dtype=np.float32)
    smooth: Array = ndimage.gaussian_filter(white, 1.5, mode="wrap")
    return np.pad(smooth / smooth.std(), (0, 1), mode="wrap")


def solid_noise(points: Array) -> Array:
    """Unit-variance noise at n × 3 points. Blobs are about one unit across."""
    values: Array = ndimage.map_coordinates(_volume(), np.mod(points.T * 5, PERIOD), order=1)
    return values


def flat_noise(rng: np.random.Generator, shape: tuple[int, int], blob: float) -> Array:
    """A picture of noise, with variance near one and blobs about `blob` pixels across."""
    height, width = shape
    coarse = rng.standard_normal((int(height / blob) + 2, int(width / blob) + 2), dtype=np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)

"""What is behind a close-up: other cows, bedding and bars, out of focus."""

import cv2
import numpy as np

from herdmark.arrays import Array
from herdmark.sim.noise import flat_noise


def clutter(rng: np.random.Generator, shape: tuple[int, int]) -> Array:
    """As radiance."""
    size = max(shape)
    ground = (rng.uniform(0.03, 0.55) * rng.uniform(0.7, 1.2, 3)).astype(np.float32)
    straw = rng.uniform(0, 0.4) * flat_noise(rng, shape, size * rng.uniform(0.01, 0.08))
    scene: Array = ground * (1 + straw[..., None])
    hide = flat_noise(rng, shape, size * rng.uniform(0.2, 0.6)) + rng.normal(0, 0.6)
    scene[hide > 0], scene[hide > rng.uniform(0.3, 1.6)] = rng.uniform(0.02, 0.1), rng.uniform(0.4, 0.9)
    for _ in range(rng.integers(4)):
        start, end = (rng.uniform(-0.5, 1.5, (2, 2)) * shape[::-1]).astype(int).tolist()
        cv2.line(scene, start, end, [rng.uniform(0.1, 0.9)] * 3, 1 + int(size * rng.uniform(0.01, 0.06)))
    return scene

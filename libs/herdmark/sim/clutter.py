"""What is behind a close-up: other cows, bedding and bars, out of focus."""

import cv2
import numpy as np

from herdmark.arrays import Array, Picture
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


def jumble(rng: np.random.Generator, shape: tuple[int, int]) -> Picture:
    """Things that are no part of a cow: walls, grids, blobs and lettering."""
    size, colourful = max(shape), rng.random() ** 2 * 90

    def colour() -> list[float]:
        return list(rng.uniform(0, 255) + rng.normal(0, colourful, 3))

    def places(count: int, spread: float) -> Array:
        return (rng.uniform(0, shape[::-1]) + rng.normal(0, spread * size, (count, 2))).astype(np.int32)

    scene: Array = np.full((*shape, 3), rng.integers(256), np.uint8)
    for spread in np.sort(rng.random(rng.integers(12) ** 2) ** 3)[::-1] * 0.5 + 0.02:
        cv2.fillConvexPoly(scene, cv2.convexHull(places(int(rng.integers(3, 14)), spread)), colour())
    for _ in range(rng.integers(4)):
        rail, gap, paint = places(2, 0.4), rng.normal(0, 0.04 * size, 2), colour()
        rails = [(rail + n * gap).astype(np.int32) for n in range(rng.integers(1, 12))]
        cv2.polylines(scene, rails, False, paint, int(rng.integers(1, 5)))
    for _ in range(rng.integers(3)):
        letters = bytes(rng.integers(45, 91, 16).tolist()).decode()
        cv2.putText(scene, letters, places(1, 0)[0].tolist(), 0, rng.uniform(0.3, 1), colour(), 2)
    scene = cv2.GaussianBlur(scene.astype(np.float32), (0, 0), np.exp(rng.uniform(-1, 1.2)))
    for grain in (rng.uniform(1, 4), rng.uniform(5, size)):
        scene = scene + rng.random() ** 3 * 50 * flat_noise(rng, shape, grain)[..., None]
    return np.asarray(scene.clip(0, 255), np.uint8)

"""Animals to learn from, real or simulated, and other ways that their pictures might have come out."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import cv2
import numpy as np

from herdmark.arrays import Picture
from herdmark.coat.batches import Portrait
from herdmark.modalities import CloseUp
from herdmark.sim.face import Face
from herdmark.sim.muzzle import Muzzle
from herdmark.sim.noise import flat_noise
from herdmark.vision.cutout import resized, shrunk

Animal = Sequence[Picture]
SIMULATED: dict[CloseUp, type[Face] | type[Muzzle]] = {"face": Face, "muzzle": Muzzle}


def real_animals(portraits: list[Portrait], side: int) -> list[Animal]:
    """Each is followed by her mirror image, who is another animal."""
    herd: dict[str, list[Picture]] = {}
    for portrait in portraits:
        herd.setdefault(portrait.animal, []).append(shrunk(portrait.cutout.picture, side))
    return [[p[:, ::way] for p in own] for own in herd.values() if len(own) > 1 for way in (1, -1)]


def simulated_animals(modality: CloseUp, seed: int, views: int, side: int) -> Callable[[int], Animal]:
    """By number. Those from 4n to 4n + 3 are two look-alikes, and their mirror images."""

    @lru_cache(maxsize=20_000)
    def twins(number: int) -> list[list[Picture]]:
        rng = np.random.default_rng([seed, number, 7])
        first = SIMULATED[modality].random(rng)
        return [[cow.close_up(rng, side) for _ in range(views)] for cow in (first, first.look_alike(rng))]

    return lambda number: [p[:, :: 1 - number % 2 * 2] for p in twins(number // 4)[number // 2 % 2]]


def augmented(picture: Picture, size: tuple[int, int], rng: np.random.Generator) -> Picture:
    """Framed otherwise, in sun and shade, softer, and at times partly hidden."""
    height, width = size
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
    moved = corners + rng.normal(0, (0.045, 0.025), (4, 2)) + rng.normal(0, (0.03, 0.02))
    warp = cv2.getPerspectiveTransform(*((c * (width, height)).astype(np.float32) for c in (moved, corners)))
    picture = resized(np.ascontiguousarray(picture), width, height)
    picture = cv2.warpPerspective(picture, warp, (width, height), borderMode=cv2.BORDER_REPLICATE)
    if rng.random() < 0.4:
        picture = cv2.GaussianBlur(picture, (5, 5), rng.uniform(0.4, 1.3))
    tones = 200 * (np.arange(256, dtype=np.float32) / 255) ** np.float32(np.exp(rng.normal(0, 0.3)))
    sun = 1 + rng.uniform(0, 0.25) * np.tanh(rng.uniform(0.5, 4) * flat_noise(rng, size, rng.uniform(15, 60)))
    gloss = rng.uniform(0, 3.5) ** 2 * flat_noise(rng, size, rng.uniform(2, 14)).clip(-0.5)
    lit: Picture = (cv2.LUT(picture, tones) * sun[..., None] + gloss[..., None] + 8).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.2:
        ends = (rng.uniform(-0.2, 1.2, (2, 2)) * (width, height)).astype(int).tolist()
        cv2.line(lit, *ends, [rng.uniform(0, 200)] * 3, int(rng.integers(2, height // 8)))
    return lit

"""Animals to learn from, real or simulated, and other ways that their pictures might have come out."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import cv2
import numpy as np
import torch
from torch import Tensor

from herdmark.arrays import Picture
from herdmark.closeup.network import CloseUpNetwork, CompactNetwork
from herdmark.coat.batches import Portrait
from herdmark.modalities import CloseUp
from herdmark.sim.face import Face
from herdmark.sim.muzzle import Muzzle
from herdmark.sim.noise import flat_noise
from herdmark.training.lesson import quickly
from herdmark.training.recipe import Recipe
from herdmark.vision.cutout import resized, shrunk

VARIANTS = 2  # of a picture, where the frozen layers are slow and what they saw is kept
KEPT_PIXELS = 400_000_000  # about 3 GB of that
Animal = Sequence[Picture]
SIMULATED: dict[CloseUp, type[Face] | type[Muzzle]] = {"face": Face, "muzzle": Muzzle}


class Pool:
    """Animals by number: the real ones, and after them as many simulated ones as are asked for."""

    def __init__(self, recipe: Recipe, network: CloseUpNetwork, portraits: list[Portrait]) -> None:
        self._network, side = network, max(112, *network.input_size)
        in_pairs = (recipe.network, recipe.method) == ("compact", "metric")
        views = 4 if in_pairs else recipe.shots + recipe.queries
        self.real = _real_animals(portraits, side)
        self.one_of_each = list({portrait.animal: portrait for portrait in portraits}.values())
        self._simulated = _simulated_animals(network.modality, recipe.seed + bool(portraits), views, side)
        pixels = math.prod(network.input_size) * VARIANTS * max(map(len, self.real), default=views)
        self._kept = lru_cache(KEPT_PIXELS // pixels)(self._all_seen)

    def animal(self, number: int) -> Animal:
        return self.real[number] if number < len(self.real) else self._simulated(number - len(self.real))

    def seen(self, shots: list[tuple[int, int]], rng: np.random.Generator) -> list[Tensor]:
        """What the frozen layers make of each animal's picture of that number, augmented."""
        if isinstance(self._network, CompactNetwork):
            return self._looked_at([self.animal(animal)[shot] for animal, shot in shots], rng)
        variants = [(animal, VARIANTS * shot + rng.integers(VARIANTS)) for animal, shot in shots]
        rows = [[part[row] for part in self._kept(animal)] for animal, row in variants]
        return [torch.stack(parts).float() for parts in zip(*rows, strict=True)]

    def _all_seen(self, animal: int) -> list[Tensor]:
        pictures = [picture for picture in self.animal(animal) for _ in range(VARIANTS)]
        return [part.half() for part in self._looked_at(pictures, np.random.default_rng([animal, 8]))]

    def _looked_at(self, pictures: Animal, rng: np.random.Generator) -> list[Tensor]:
        pictures = [augmented(picture, self._network.input_size, rng) for picture in pictures]
        with quickly(self._network):
            return [part.float() for part in self._network.look_at(pictures)]


def _real_animals(portraits: list[Portrait], side: int) -> list[Animal]:
    """Each is followed by her mirror image, who is another animal."""
    herd: dict[str, list[Picture]] = {}
    for portrait in portraits:
        herd.setdefault(portrait.animal, []).append(shrunk(portrait.cutout.picture, side))
    return [[p[:, ::way] for p in own] for own in herd.values() if len(own) > 1 for way in (1, -1)]


def _simulated_animals(modality: CloseUp, seed: int, views: int, side: int) -> Callable[[int], Animal]:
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
    before, after = (np.asarray(points * (width, height), np.float32) for points in (moved, corners))
    warp = cv2.getPerspectiveTransform(before, after)
    picture = resized(np.ascontiguousarray(picture), width, height)
    picture = cv2.warpPerspective(picture, warp, (width, height), borderMode=cv2.BORDER_REPLICATE)
    if rng.random() < 0.4:
        picture = cv2.GaussianBlur(picture, (5, 5), rng.uniform(0.4, 1.3))
    tones = 200 * (np.arange(256, dtype=np.float32) / 255) ** np.float32(np.exp(rng.normal(0, 0.3)))
    sun = 1 + rng.uniform(0, 0.25) * np.tanh(rng.uniform(0.5, 4) * flat_noise(rng, size, rng.uniform(15, 60)))
    gloss = rng.uniform(0, 3.5) ** 2 * flat_noise(rng, size, rng.uniform(2, 14)).clip(-0.5)
    lit: Picture = (
        (cv2.LUT(picture, tones) * sun[..., None] + gloss[..., None] + 8).clip(0, 255).astype(np.uint8)
    )
    if rng.random() < 0.2:
        start, end = (rng.uniform(-0.2, 1.2, (2, 2)) * (width, height)).astype(int).tolist()
        cv2.line(lit, start, end, [rng.uniform(0, 200)] * 3, int(rng.integers(2, height // 8)))
    return lit

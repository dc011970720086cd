"""Farms that differ in their cameras as those of the CUMDA paper do, and the crops that tracks give there."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from herdmark.arrays import Array
from herdmark.sim.cow import Cow
from herdmark.sim.light import Light
from herdmark.sim.noise import flat_noise
from herdmark.sim.portraits import SHAPE, Shot, portrait, roughened
from herdmark.vision.cutout import Cutout, resized

Range = tuple[float, float]


@dataclass(frozen=True)
class Style:
    elevations: Range
    headings: Range = (0, 360)
    turning: float = 18  # degrees between two crops of a track
    lying: float = 0.0
    exposures: Range = (0.9, 1.3)
    dirt: Range = (0.0, 0.25)
    infrared: bool = False
    bars: int = 0  # in front of her, which her mask takes in
    barrel: float = 0.0
    veil: float = 0.0  # of dust on the glass
    sharpness: float = 1.0  # the share of the pixels that are real

    def tracks(self, cows: list[Cow], crops: int, rng: np.random.Generator) -> list[list[Cutout]]:
        """Of cows who are in view together, and so under one light."""
        light = replace(
            Light.random(rng),
            exposure=rng.uniform(*self.exposures),
            dirt=rng.uniform(*self.dirt),
            infrared=self.infrared,
        )
        return [list(self._track(cow, crops, light, rng)) for cow in cows]

    def _track(self, cow: Cow, crops: int, light: Light, rng: np.random.Generator) -> Iterator[Cutout]:
        down, side = rng.random() < self.lying, rng.choice([-1, 1])
        heading, elevation = rng.uniform(*self.headings), rng.uniform(*self.elevations)
        lens, rails = rng.normal(0, 0.6, 2), rng.uniform(0.25, 0.7, self.bars)
        for _ in range(crops):
            picture, figure = portrait(cow, Shot(heading, elevation, down, side), rng, light=light)
            layers = np.dstack([self._marred(picture, rails, rng), roughened(figure, rng) * np.uint8(255)])
            layers = _bulged(layers, lens, self.barrel)
            yield Cutout.around(layers[..., :3], layers[..., 3] > 127)
            pace = 0.15 if down else 1
            heading += pace * rng.normal(0, self.turning)
            elevation = float(np.clip(elevation + pace * rng.normal(0, 5), *self.elevations))
            lens, rails = lens + pace * rng.normal(0, 0.15, 2), rails + pace * rng.normal(0, 0.04, self.bars)

    def _marred(self, picture: Array, rails: Array, rng: np.random.Generator) -> Array:
        height, width = SHAPE
        for number, place in enumerate(rails):
            at = round(place * height)
            start, end = ((at, 0), (at + 6, height)) if number % 2 else ((0, at), (width, at + 4))
            cv2.line(picture, start, end, (140 * min(1, self.exposures[1]),) * 3, 4)
        if self.veil:
            haze = self.veil * (1 + 0.3 * flat_noise(rng, SHAPE, 40)[..., None])
            picture = (picture * (1 - haze) + 95 * haze).clip(0, 255).astype(np.uint8)
        side = round(self.sharpness * width)
        return resized(resized(picture, side, side), width, height)


def _bulged(layers: Array, centre: Array, barrel: float) -> Array:
    """Through a lens whose axis meets the picture at `centre`, where ±1 are its edges."""

    def bent(points: Array) -> Array:
        away: Array = (points - centre) * (1 + barrel * ((points - centre) ** 2).sum(-1, keepdims=True))
        return away

    half = SHAPE[0] / 2
    grid = np.indices(SHAPE)[::-1].transpose(1, 2, 0) / half - 1
    source = ((bent(grid) - bent(np.zeros(2)) + 1) * half).astype(np.float32)
    return cv2.remap(layers, source[..., 0], source[..., 1], cv2.INTER_LINEAR)


FARMS = {
    "overhead": Style(elevations=(80, 90)),
    "side": Style(elevations=(5, 20), headings=(-20, 20), turning=5, dirt=(0.1, 0.5), bars=3),
    "fisheye": Style(elevations=(55, 90), lying=0.3, exposures=(0.5, 2), barrel=0.25, sharpness=0.7),
    "infrared": Style(elevations=(45, 75), lying=0.4, infrared=True, veil=0.5, sharpness=0.6),
    "dusk": Style(elevations=(40, 65), lying=0.2, exposures=(0.2, 0.5), bars=1, veil=0.2, sharpness=0.5),
}

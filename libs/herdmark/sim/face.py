"""A cow's face: a blaze painted on a head whose every cross-section is an ellipse.

Lengths are in head lengths, with `down` from the poll at 0 to the lip at 1.
"""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from herdmark.arrays import Array, Picture
from herdmark.sim.clutter import clutter
from herdmark.sim.light import Light
from herdmark.sim.noise import flat_noise

ALONG = np.array([0, 0.03, 0.12, 0.3, 0.42, 0.6, 0.78, 0.9, 0.97, 1])
HALF_WIDTHS = np.array([0.04, 0.15, 0.2, 0.225, 0.215, 0.16, 0.13, 0.15, 0.125, 0.04])
HALF_DEPTHS = np.array([0.04, 0.14, 0.2, 0.28, 0.3, 0.25, 0.17, 0.155, 0.12, 0.04])
BLAZE = np.array([0.09, 0.11, 0.125, 0.09, 0.06, 0.045, 0.06, 0.1, 0.13, 0.13])  # its usual half-width
SKIN = 128  # the side of the painted map, which has `down` against the angle round the head
DOWN, ROUND = np.meshgrid(np.linspace(0, 1, SKIN), np.linspace(-2.6, 2.6, SKIN), indexing="ij")
ACROSS = (0.75 * np.sin(ROUND.clip(-1.5, 1.5)) + 0.3 * ROUND) * np.interp(
    DOWN, ALONG[1:-1], HALF_WIDTHS[1:-1]
)
EYES = np.hypot((DOWN - 0.38) / 0.03, (abs(ROUND) - 1.0) / 0.13)
NOSE = np.hypot((DOWN - 0.94) / 0.075, ROUND / 1.0)
NOSTRILS = np.hypot((DOWN - 0.91) / 0.028, (abs(ROUND) - 0.68) / 0.22)


@dataclass(frozen=True)
class Turn:
    """Of the head, in radians."""

    yaw: float
    pitch: float

    @classmethod
    def random(cls, rng: np.random.Generator, freedom: float = 1) -> Self:
        return cls(np.clip(rng.normal(0, 0.42 * freedom), -1.2, 1.2), rng.normal(0.05, 0.2 * freedom))


@dataclass(frozen=True)
class Face:
    whiteness: Array  # on the map: white hair where it is above 0
    hair: Array  # the colour of the rest
    nose: Array
    build: Array  # by which the usual width and depth are multiplied

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        red = rng.uniform(0.15, 0.5) * np.array([1, 0.5, 0.28])
        hair = red if rng.random() < 0.12 else np.full(3, rng.uniform(0.025, 0.08))
        nose = np.array([0.72, 0.48, 0.45]) if rng.random() < 0.5 else np.full(3, rng.uniform(0.06, 0.25))
        return cls(_marking(rng), hair, nose, np.exp(rng.normal(0, 0.05, 2)))

    def look_alike(self, rng: np.random.Generator) -> Self:
        """Another cow, with the same kind of blaze."""
        return replace(self, whiteness=self.whiteness + 0.018 * _ragged(rng), build=self.random(rng).build)

    def extent(self, turn: Turn) -> Array:
        """The box of the head as it is seen: left, top, right, bottom."""
        across, deep = HALF_WIDTHS * self.build[0], HALF_DEPTHS * self.build[1]
        reach, middle = np.hypot(across * np.cos(turn.yaw), deep * np.sin(turn.yaw)), -deep * np.sin(turn.yaw)
        return np.array([(middle - reach).min(), 0, (middle + reach).max(), np.cos(turn.pitch)])

    def drawn(self, turn: Turn, light: Light, x: Array, y: Array, behind: Array) -> Array:
        """The radiance at the points x, y of the picture's plane."""
        sine, cosine, down = np.float32(np.sin(turn.yaw)), np.float32(np.cos(turn.yaw)), y
        for _ in range(2):  # How far down the head a pixel is depends on its depth, and that on how far down.
            rows = (down * (SKIN - 1)).clip(0, SKIN - 1).astype(int)
            across, deep = (
                np.interp(DOWN[:, 0], ALONG, sizes * build).astype(np.float32)[rows]
                for sizes, build in zip((HALF_WIDTHS, HALF_DEPTHS), self.build, strict=True)
            )
            side = (x + deep * sine) / np.hypot(across * cosine, deep * sine)
            angle = np.arcsin(side.clip(-1, 1)) - np.arctan2(deep * sine, across * cosine)
            depth = deep * (np.cos(angle) - 1) * cosine - across * np.sin(angle) * sine
            down = ((y - 0.6 * depth * np.sin(turn.pitch)) / np.cos(turn.pitch)).astype(np.float32)
        where = ((angle / 5.2 + 0.5) * (SKIN - 1), down * (SKIN - 1))
        albedo = cv2.remap(
            self._painted(light.infrared), *where, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
        )
        side = side.clip(-1, 1)
        normals = np.column_stack([side.ravel(), 0.6 - down.ravel(), np.sqrt(1 - side**2).ravel()]) * 0.95
        lit = light.shade(albedo.reshape(-1, 3), normals, np.array([0, 0, 1.0])).reshape(albedo.shape)
        radiance: Array = np.where(((abs(side) < 1) & (abs(down - 0.5) < 0.5))[..., None], lit, behind)
        return radiance.astype(np.float32)

    def close_up(self, rng: np.random.Generator, height: int = 112) -> Picture:
        """Cropped to the head, under any light."""
        turn, light = Turn.random(rng), replace(Light.random(rng), infrared=rng.random() < 0.3)
        left, top, right, bottom = self.extent(turn) + rng.normal(0, (0.02, 0.035, 0.02, 0.025))
        width = round(height * (right - left) / (bottom - top))
        x, y = np.meshgrid(np.linspace(left, right, width), np.linspace(top, bottom, height))
        x = x + rng.normal(0, 0.09) * (y - 0.5)  # She tilts her head.
        radiance = self.drawn(turn, light, x.astype("f4"), y.astype("f4"), clutter(rng, (height, width)))
        return light.develop(radiance, rng)

    def _painted(self, infrared: bool) -> Array:
        white = (self.whiteness / 0.012 + 0.5).clip(0, 1).astype(np.float32)[..., None]
        albedo = self.hair.astype(np.float32) + white * (0.8 - self.hair).astype(np.float32)
        albedo[NOSE < 1], albedo[NOSTRILS < 1], albedo[EYES < 1] = self.nose, 0.02, 0.01
        albedo[EYES < 0.55] = 0.9 * infrared  # They shine back at the lamp.
        return albedo


def _marking(rng: np.random.Generator) -> Array:
    widths = BLAZE * np.exp(rng.normal(0, 0.25)) + np.interp(
        ALONG, np.linspace(0, 1, 6), rng.normal(0, 0.025, 6)
    )
    kind = rng.choice(["blaze", "star", "white", "snip"], p=[0.5, 0.25, 0.15, 0.1])
    if kind == "white":
        widths = widths + rng.uniform(0.04, 0.2)
    elif kind != "blaze":
        star = widths * rng.uniform(0.3, 1) - 0.8 * abs(ALONG - rng.uniform(0.1, 0.25)) ** rng.uniform(1, 1.7)
        widths = np.where((rng.uniform(0.6, 0.9) < ALONG) & (kind == "snip"), widths * 0.7, star + 0.01)
    middle = np.interp(DOWN, np.linspace(0, 1, 5), rng.normal(0, 0.015, 5))
    whiteness = (
        np.interp(DOWN, ALONG, widths) - abs(ACROSS - middle) + rng.uniform(0.006, 0.022) * _ragged(rng)
    )
    throat = 0.15 * (abs(ROUND) - rng.uniform(1.9, 3.4) + 1.2 * DOWN**2) + 0.02 * _ragged(rng)
    whiteness = np.maximum(whiteness, throat - 0.2 * (kind == "star"))
    for side in (-1, 1):  # The hair round an eye is nearly always dark.
        patch = np.hypot((DOWN - rng.normal(0.42, 0.04)) * rng.uniform(0.5, 1), (ROUND - 1.15 * side) * 0.2)
        whiteness = np.minimum(whiteness, patch - rng.uniform(0.04, 0.15) + 0.012 * _ragged(rng))
    return np.asarray(whiteness, np.float32)


def _ragged(rng: np.random.Generator) -> Array:
    return flat_noise(rng, (SKIN, SKIN), 20) + 0.45 * flat_noise(rng, (SKIN, SKIN), 7)

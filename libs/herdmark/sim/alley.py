"""A depth camera over an alley, with its rails and its noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from herdmark.arrays import Array
from herdmark.frames.depth import Depth, Intrinsics
from herdmark.sim.noise import flat_noise
from herdmark.sim.pig import Skin, held

SHAPE, LENS = (240, 424), Intrinsics(fx=212, fy=212, cx=212, cy=120)  # a mode of the RealSense D435
NOISE = 0.0015  # metres at one metre. A stereo camera's grows with the square of the distance.


@dataclass(frozen=True)
class Alley:
    """It runs along x."""

    camera_height: float
    tilt: Array  # about each axis
    half_width: float
    crossbar: float | None  # where one spans it, over the pigs

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        crossbar = rng.uniform(-0.5, 0.5) if rng.random() < 0.3 else None
        return cls(rng.uniform(1.9, 2.2), rng.normal(0, 0.05, 3), rng.uniform(0.38, 0.6), crossbar)

    def frame(self, animals: Sequence[Array], rng: np.random.Generator) -> Depth:
        metres = self._empty
        for points in animals:
            metres = _nearer(metres, self._seen(points))
        # Stereo finds no match beside a step in depth, nor on a wet patch.
        shadow = np.roll(metres, -2, 1) < metres - 0.2
        lost = shadow | (flat_noise(rng, SHAPE, 6) > 2.3)
        error = flat_noise(rng, SHAPE, 4) + 0.4 * rng.standard_normal(SHAPE, np.float32)
        return Depth(np.where(lost, 0, (metres + NOISE * metres**2 * error).round(3)), LENS)

    def glimpse(self, skin: Skin, pass_seed: int, rng: np.random.Generator) -> Depth:
        """Somewhere under the camera, going either way."""
        return self.frame([self.placed(skin, pass_seed, rng.uniform(-0.3, 0.3), rng)], rng)

    def placed(self, skin: Skin, pass_seed: int, travelled: float, rng: np.random.Generator) -> Array:
        lasting = np.random.default_rng([pass_seed, 1])
        way, room = lasting.choice([-1, 1]), max(0.0, self.half_width - skin.width / 2 - 0.12)
        turn = cv2.Rodrigues(
            np.array([0, 0, np.pi * (way < 0) + lasting.normal(0, 0.07) + rng.normal(0, 0.02)])
        )
        at = np.array([way * travelled, lasting.uniform(-room, room), 0], np.float32)
        points: Array = held(skin, pass_seed, rng) @ turn[0].T.astype(np.float32) + at
        return points

    @cached_property
    def _axes(self) -> Array:
        axes: Array = (cv2.Rodrigues(self.tilt)[0] * [1, -1, -1]).astype(np.float32)
        return axes

    @cached_property
    def _empty(self) -> Array:
        rays = Depth(np.ones(SHAPE, np.float32), LENS).points @ self._axes
        along, around = (part.ravel() for part in np.mgrid[-2.5:2.5:0.004, 0 : np.pi : 0.2])
        rail = np.column_stack([along, 0.02 * np.cos(around), 0.02 * np.sin(around)])
        sides = [(0, side * self.half_width, up) for side in (-1, 1) for up in (0.25, 0.5, 0.75, 1)]
        rails = [rail + at for at in np.array(sides)]
        if self.crossbar is not None:
            rails.append(
                rail[np.abs(along) < self.half_width][:, [1, 0, 2]] + np.array([self.crossbar, 0, 1.05])
            )
        return _nearer(np.float32(-self.camera_height) / rays[..., 2], self._seen(np.vstack(rails)))

    def _seen(self, points: Array) -> Array:
        from_camera = (points - np.array([0, 0, self.camera_height], np.float32)) @ self._axes.T
        return Depth.of_points(from_camera, LENS, SHAPE).metres


def _nearer(background: Array, thing: Array) -> Array:
    return np.where((thing > 0) & (thing < background), thing, background)

"""A muzzle: beads, and ridges that fan out from its middle, between two nostrils."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from herdmark.arrays import Array, Picture
from herdmark.sim.light import Light
from herdmark.sim.noise import flat_noise

SHAPE = (336, 400)  # of the painted maps, of which a close-up shows about four fifths
Y, X = np.meshgrid(*(np.linspace(-n / 400, n / 400, n, dtype=np.float32) for n in SHAPE), indexing="ij")
PINK, GREY = np.array([0.62, 0.36, 0.32], np.float32), np.array([1, 0.93, 0.88], np.float32)


@dataclass(frozen=True)
class Muzzle:
    relief: Array  # 0 in a groove, and 1 on a bead
    colours: Array

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        dark = GREY * np.float32(rng.uniform(0.07, 0.4))
        pinkness = flat_noise(rng, SHAPE, rng.uniform(20, 90)) * rng.uniform(0, 1) ** 2 + rng.normal(-1, 2.2)
        colours = dark + pinkness.clip(0, 1)[..., None] * (PINK * np.float32(rng.uniform(0.7, 1.2)) - dark)
        colours[flat_noise(rng, SHAPE, 7) > rng.uniform(2.2, 4)] *= 0.4  # freckles

        apart, up, wide, tall, slant = rng.normal(
            (0.62, -0.22, 0.2, 0.21, 0.35), (0.04, 0.04, 0.02, 0.025, 0.15)
        )
        hole = np.hypot((abs(X) - apart + slant * (Y - up)) / wide, (Y - up) / tall)
        hole += 0.06 * flat_noise(rng, SHAPE, 45)
        colours *= (((hole - 0.7) / 0.45).clip(0, 1) ** 1.5 * 0.93 + 0.07)[..., None]

        waist = rng.normal(0.42, 0.04) + 0.9 * (Y - 0.22).clip(0) + 2.2 * (0.22 - Y).clip(0) ** 1.3
        edge = np.maximum.reduce([abs(X) - waist, Y + 0.12 * X**2 - 0.66, 0.25 * X**2 - Y - 0.68])
        strands = cv2.resize(rng.standard_normal((40, 200), np.float32), SHAPE[::-1])
        hair = (edge / 0.08 + 0.4 * strands).clip(0, 1).astype(np.float32)
        coat = np.float32(rng.choice([0.05, 0.12, 0.3, 0.6])) * (1 + 0.45 * strands).clip(0.2)
        colours += hair[..., None] * (coat[..., None] * GREY - colours)
        smooth = np.maximum(hair, ((1.35 - hole) / 0.3).clip(0, 1))
        relief = _print(rng)
        return cls((relief + smooth * (0.8 - relief)).astype(np.float32), colours.astype(np.float32))

    def look_alike(self, rng: np.random.Generator) -> Self:
        """Another cow of her colour and build, whom only the print tells apart."""
        other = self.random(rng)
        return replace(other, colours=self.colours)

    def drawn(self, light: Light, height: int, rng: np.random.Generator) -> Array:
        """The radiance, from some angle and with some wetness."""
        width = round(height * 1.25)
        x, y = np.meshgrid(np.linspace(-1, 1, width, dtype="f4"), np.linspace(-0.8, 0.8, height, dtype="f4"))
        yaw, pitch, roll, right, down = rng.normal(0, (0.2, 0.15, 0.07, 0.04, 0.04)).tolist()
        bulge, zoom = 0.45 * (0.7 - x * x - 0.6 * y * y), rng.uniform(0.72, 0.86)
        across, along = (
            zoom * (x + roll * y + yaw * bulge) + right,
            zoom * (y - roll * x + pitch * bulge) + down,
        )
        sharp = cv2.GaussianBlur(np.dstack([self.colours, self.relief]), (0, 0), 0.3 * SHAPE[0] / height)
        where = (across * 200 + SHAPE[1] / 2, along * 200 + SHAPE[0] / 2)
        seen = cv2.remap(sharp, *where, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
        relief, wet = seen[..., 3], rng.uniform(0, 1) ** 2
        rise, run = np.gradient(relief * (height / 330))
        normals = np.dstack([0.6 * x - run, 0.6 * y - rise, np.ones_like(x)])
        normals /= np.linalg.norm(normals, axis=2, keepdims=True)
        grooves = 1 - rng.uniform(0.25, 0.6) * (1 - relief)
        feed = flat_noise(rng, x.shape, height / 60) + 0.6 * flat_noise(rng, x.shape, height / 4)
        albedo = np.where((feed > 3.2 - 2 * light.dirt)[..., None], (0.5, 0.42, 0.2), seen[..., :3])
        albedo = (albedo * (grooves * (1 - 0.3 * wet))[..., None]).reshape(-1, 3)
        lit = light.shade(albedo, normals.reshape(-1, 3), np.array([0, 0, 1.0])).reshape(*x.shape, 3)
        film = (flat_noise(rng, x.shape, height / 3) + 4 * wet - 1.5).clip(0, 1)
        glints = film * (normals @ (0.3 * light.direction + (0, 0, 0.72))).clip(0, 1) ** 90
        radiance: Array = (lit + 0.35 * glints[..., None]).astype(np.float32)
        return radiance

    def close_up(self, rng: np.random.Generator, height: int = 112) -> Picture:
        light = replace(Light.random(rng), infrared=False, sheen=rng.uniform(0, 0.06))
        return light.develop(self.drawn(light, height, rng), rng)


def _print(rng: np.random.Generator) -> Array:
    """Cells round scattered seeds. Where the seeds come in rows, their cells join into ridges."""
    spacing, fan, reach = rng.uniform(8.5, 12), rng.normal(0.6, 0.1), rng.uniform(0.2, 1)
    rows, columns = (np.arange(0, side, spacing) for side in SHAPE)
    seeds = np.stack(np.meshgrid(columns, rows), -1).reshape(-1, 2)
    seeds = seeds + rng.normal(0, 0.3 * spacing, seeds.shape)
    outward = seeds - np.array([SHAPE[1] / 2, SHAPE[0] / 2 + 200 * fan])
    distance = np.hypot(*outward.T)[:, None]
    ridged = rng.random(distance.shape) < reach - distance / 300
    along = outward / distance * spacing * (0.08 + ridged * rng.uniform(0.6, 1.8, distance.shape))
    kept = ~ridged[:, 0] | (rng.random(len(seeds)) < 0.4)
    free = np.ones(SHAPE, np.uint8)
    cv2.polylines(free, list(np.stack([seeds - along, seeds + along], 1)[kept].astype(np.int32)), False, 0)
    _, cells = cv2.distanceTransformWithLabels(free, cv2.DIST_L2, 5)
    inside = (cells == np.roll(cells, 1, 0)) & (cells == np.roll(cells, 1, 1))
    depth = cv2.distanceTransform(inside.astype(np.uint8), cv2.DIST_L2, 3)
    groove = np.exp(0.45 * flat_noise(rng, SHAPE, 22) + 0.6)  # Some are deeper than others.
    relief: Array = 1 - np.exp(-depth / groove)
    return relief

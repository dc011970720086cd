"""A picture as a stockman takes it: a cow's head somewhere in it, with her body and the barn."""

from dataclasses import replace

import cv2
import numpy as np

from herdmark.arrays import Array, Picture
from herdmark.sim.clutter import clutter
from herdmark.sim.face import Face, Turn
from herdmark.sim.light import Light
from herdmark.sim.muzzle import Muzzle
from herdmark.sim.noise import flat_noise


def phone_picture(
    face: Face,
    muzzle: Muzzle,
    head: float,
    shape: tuple[int, int],
    rng: np.random.Generator,
    freedom: float = 0.6,
) -> tuple[Picture, Array]:
    """`head` is her head's length in pixels. Returns the boxes of face and muzzle too, as fractions."""
    light, turn = replace(Light.random(rng), infrared=False), Turn.random(rng, freedom)
    size, extent = np.array(shape[::-1]), face.extent(turn)
    nose = np.array([-0.16, 0.76, 0.16, 1.02]) * (1, np.cos(turn.pitch), 1, np.cos(turn.pitch))
    nose[::2] -= 0.04 * np.sin(turn.yaw)
    framed = extent if head < 0.95 * shape[0] else nose
    room = (size - head * (framed[2:] - framed[:2])).clip(0)
    poll = size / 2 - head * (framed[:2] + framed[2:]) / 2 + room * rng.uniform(-0.45, 0.45, 2)
    x, y = np.meshgrid(*(((np.arange(n) - at) / head).astype("f4") for n, at in zip(size, poll, strict=True)))

    radiance = face.drawn(turn, light, x, y, _body(face, x, y, head, clutter(rng, shape), rng))
    boxes = np.array([extent, nose]) * head + np.tile(poll, 2)
    left, top, right, bottom = boxes[1]
    close = muzzle.drawn(light, max(16, round(bottom - top)), rng)
    warp = np.array([[(right - left) / close.shape[1], 0, left], [0, (bottom - top) / len(close), top]])
    close = cv2.warpAffine(close, warp, shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    middle, half = (nose[:2] + nose[2:]) / 2, (nose[2:] - nose[:2]) / 2
    rim = ((x - middle[0]) / half[0]) ** 4 + ((y - middle[1]) / half[1]) ** 4
    radiance += (1.6 - rim).clip(0, 1)[..., None].astype(np.float32) * (close - radiance)
    return light.develop(radiance, rng), boxes / np.tile(size, 2)


def _body(face: Face, x: Array, y: Array, head: float, scene: Array, rng: np.random.Generator) -> Array:
    patches = flat_noise(rng, x.shape, head * 0.4) > rng.normal(0.3, 0.5)
    hide = np.where(patches[..., None], 0.7, face.hair) * rng.uniform(0.5, 1.1)
    hide *= 1 + 0.15 * flat_noise(rng, x.shape, max(2, head / 60))[..., None]
    body = np.hypot((x - rng.normal(0, 0.3)) / rng.uniform(0.3, 0.8), (y - rng.uniform(0.6, 1.2)) / 0.9) < 1
    droop = rng.normal(0, 0.25)
    ears = np.hypot((abs(x) - 0.33) / 0.16, (y - 0.15 - droop * (abs(x) - 0.2)) / 0.07) < 1
    tags = (abs(abs(x) - 0.34) < 0.04) & (abs(y - 0.23 - droop * 0.14) < 0.05) & (rng.random() < 0.7)
    scene[body], scene[ears], scene[tags] = hide[body], face.hair * 1.2, (0.85, 0.7, 0.1)
    return scene

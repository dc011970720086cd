"""An articulated cow, in metres: x runs from tail to head, y to her left, z up."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy.spatial.transform import Rotation

from herdmark.arrays import Array
from herdmark.sim.coat import Coat
from herdmark.sim.mesh import limb, loft, triangles_of, vertices_of

# x, top, bottom, half-width, taper
TRUNK = np.array(
    [
        [-0.87, 1.24, 1.22, 0.01, 0.0],
        [-0.85, 1.41, 1.00, 0.16, 0.0],
        [-0.71, 1.45, 0.86, 0.24, -0.05],
        [-0.48, 1.47, 0.80, 0.29, -0.12],
        [-0.26, 1.44, 0.69, 0.32, 0.22],
        [0.04, 1.42, 0.62, 0.36, 0.25],
        [0.34, 1.43, 0.65, 0.29, 0.33],
        [0.57, 1.46, 0.68, 0.24, 0.42],
        [0.74, 1.42, 0.73, 0.19, 0.35],
    ]
)
NECK = np.array([[0.125, 0.26], [0.10, 0.19], [0.095, 0.15], [0.06, 0.08]])  # half-width, half-height
HEAD = np.array(  # distance from the poll, half-width, half-height
    [[-0.07, 0.01, 0.01], [-0.02, 0.11, 0.11], [0.15, 0.125, 0.15], [0.34, 0.08, 0.10], [0.47, 0.09, 0.085],
     [0.52, 0.01, 0.01]]
)  # fmt: skip

# A leg's joints from body to hoof. Standing they are given for the left leg; lying, for a cow on her right
# side, whose legs therefore point to her left.
FORE = np.array([[0.58, 0.1, 1.2], [0.56, 0.17, 0.92], [0.53, 0.17, 0.66], [0.54, 0.16, 0.4],
                 [0.54, 0.16, 0.2], [0.56, 0.16, 0.05], [0.57, 0.16, 0.0]])  # fmt: skip
HIND = np.array([[-0.62, 0.1, 1.3], [-0.6, 0.18, 1.02], [-0.66, 0.19, 0.75], [-0.8, 0.16, 0.52],
                 [-0.78, 0.16, 0.26], [-0.74, 0.17, 0.05], [-0.73, 0.17, 0.0]])  # fmt: skip
FORE_FOLDED = np.array([[0.56, 0.08, 0.5], [0.52, 0.17, 0.28], [0.68, 0.2, 0.14], [0.92, 0.2, 0.07],
                        [0.76, 0.28, 0.05], [0.58, 0.32, 0.05], [0.53, 0.32, 0.05]])  # fmt: skip
HIND_UPPER = np.array([[-0.64, -0.05, 0.5], [-0.55, 0.2, 0.38], [-0.55, 0.4, 0.2], [-0.72, 0.54, 0.08],
                       [-0.5, 0.62, 0.06], [-0.27, 0.66, 0.05], [-0.22, 0.67, 0.05]])  # fmt: skip
HIND_LOWER = np.array([[-0.62, -0.2, 0.25], [-0.5, -0.1, 0.14], [-0.42, 0.1, 0.09], [-0.4, 0.32, 0.06],
                       [-0.2, 0.44, 0.05], [0.0, 0.52, 0.05], [0.05, 0.53, 0.05]])  # fmt: skip
FORE_RADII = np.array([[0.03, 0.08], [0.09, 0.16], [0.062, 0.08], [0.052, 0.055], [0.036, 0.04],
                       [0.052, 0.06], [0.01, 0.01]])  # fmt: skip
HIND_RADII = np.array([[0.06, 0.14], [0.115, 0.25], [0.075, 0.135], [0.05, 0.068], [0.036, 0.044],
                       [0.052, 0.06], [0.01, 0.01]])  # fmt: skip
BALL = np.array([[-1, 0.03], [-0.65, 0.78], [0, 1], [0.65, 0.78], [1, 0.03]])  # position and radius
X, Y, Z = np.eye(3)


@dataclass(frozen=True)
class Stance:
    """Angles are in radians. The default is the rest pose, in which the coat is painted."""

    down: float = 0.0  # 0 standing, 1 lying
    side: int = 1  # lying on her right (1) or left (-1)
    gait: float = 0.0  # phase of the walk
    stride: float = 0.0
    neck_drop: float = 0.0
    neck_turn: float = 0.0
    bend: float = 0.0  # of the spine, sideways
    sprawl: float = 1.0  # how far the legs stick out when lying
    tail_swing: float = 0.0


@dataclass(frozen=True)
class Cow:
    coat: Coat
    scale: Array
    belly: float
    udder: float

    @classmethod
    def random(cls, rng: np.random.Generator, whiteness: float | None = None) -> Self:
        scale = rng.uniform(0.9, 1.05) * rng.uniform(0.92, 1.08, 3)
        return cls(Coat.random(rng, whiteness), scale, rng.uniform(-0.6, 1), rng.uniform(0.3, 1.15))

    def posed(self, stance: Stance) -> tuple[Array, Array]:
        """Her vertices, and the keypoints of her skeleton."""
        parts, keypoints = self.parts(stance)
        vertices = vertices_of(parts)
        vertices[:, 2] = np.maximum(vertices[:, 2], 0)
        for points in (vertices, keypoints):
            points[:, 1] += stance.bend * np.minimum(points[:, 0] ** 2, 1)
        return vertices * self.scale, keypoints * self.scale

    def parts(self, stance: Stance) -> tuple[list[Array], Array]:
        centres, across, up = self._trunk(stance)
        neck, turns = _neck(centres[-1], stance)
        body = loft(
            np.concatenate([centres, neck]),
            np.concatenate([across, turns[:, :, 1] * NECK[:, :1]]),
            np.concatenate([up, turns[:, :, 2] * NECK[:, 1:]]),
            np.concatenate([TRUNK[:, 4], np.full(len(NECK), 0.1)]),
            around=16,
        )
        poll = neck[-1] + 0.04 * turns[-1, :, 2]
        face = _turned(0.75 + 0.35 * stance.neck_drop, 1.2 * stance.neck_turn)
        head = loft(poll + HEAD[:, :1] * face[:, 0], HEAD[:, 1:2] * face[:, 1], HEAD[:, 2:] * face[:, 2])
        ears = [_ball(poll + side * 0.2 * face[:, 1], face * (0.055, 0.11, 0.025)) for side in (1, -1)]
        hips = [centres[3] + 0.68 * up[3] + side * 0.74 * across[3] for side in (1, -1)]
        udder = _ball(centres[3] - 1.05 * up[3], np.diag([0.24, 0.17, 0.2]) * self.udder)
        tail_root = centres[1] + up[1]
        parts = [body, head, *ears, udder, _tail(tail_root, stance), *_legs(stance)]
        parts += [_ball(hip, np.diag([0.11, 0.075, 0.07])) for hip in hips]
        return parts, np.array([centres[7] + up[7], tail_root, *hips, poll, poll + 0.5 * face[:, 0]])

    def _trunk(self, stance: Stance) -> tuple[Array, Array, Array]:
        x, top, bottom, width, _ = TRUNK.T
        paunch = np.exp(-((x / 0.4) ** 2))
        bottom = bottom - 0.06 * self.belly * paunch
        width = width * (1 + 0.12 * self.belly * paunch + stance.down * (0.08 + 0.15 * paunch))
        height = (top - bottom) / 2
        # Lying, she rests on her breastbone in front and on one hip behind.
        roll = stance.down * stance.side * np.interp(x, [-0.6, 0.7], [0.75, 0.2])
        drop = stance.down * np.interp(x, [-0.8, 0.0, 0.7], [0.87, 0.68, 0.68])
        centres = np.stack([x, -0.12 * roll, (top + bottom) / 2 - drop], 1)
        cosine, sine = np.cos(roll)[:, None], np.sin(roll)[:, None]
        return centres, width[:, None] * (cosine * Y + sine * Z), height[:, None] * (cosine * Z - sine * Y)


@cache
def template() -> tuple[Array, Array]:
    """What all cows share: each vertex's place in the rest pose, and the triangles between vertices."""
    parts, _ = Cow.random(np.random.default_rng(0)).parts(Stance())
    return vertices_of(parts), triangles_of(parts)


def _turned(pitch: Array | float, yaw: Array | float) -> Array:
    matrix: Array = Rotation.from_euler("yz", np.stack([pitch, yaw], -1)).as_matrix()
    return matrix


def _neck(base: Array, stance: Stance) -> tuple[Array, Array]:
    share = np.array([0.45, 0.8, 1, 1])
    turns = _turned(share * stance.neck_drop, share * stance.neck_turn)
    steps = turns[:, :, 0] * np.array([[0.17], [0.18], [0.17], [0.08]])
    steps += turns[:, :, 2] * np.array([[0.07], [0.06], [0.04], [0.02]])
    return base + np.cumsum(steps, 0), turns


def _ball(centre: Array, axes: Array) -> Array:
    return loft(centre + BALL[:, :1] * axes[:, 0], BALL[:, 1:] * axes[:, 1], BALL[:, 1:] * axes[:, 2])


def _tail(root: Array, stance: Stance) -> Array:
    joints = root + np.array([[0.1, 0, 0], [-0.04, 0, -0.03], [-0.08, 0, -0.3], [-0.07, 0, -0.62],
                              [-0.06, 0, -0.8], [-0.06, 0, -0.98]])  # fmt: skip
    joints[:, 1] += stance.tail_swing * (root[2] - joints[:, 2]) ** 2
    radii = np.array([0.03, 0.04, 0.022, 0.016, 0.038, 0.005])
    return limb(joints, np.stack([radii, radii], 1), Y)


def _legs(stance: Stance) -> list[Array]:
    legs = []
    for side, fore, phase in ((1, True, 0.25), (-1, True, 0.75), (1, False, 0.0), (-1, False, 0.5)):
        upright = (FORE if fore else HIND) * (1, side, 1)
        reach = np.clip(1.15 - upright[:, 2], 0, None)
        step = stance.gait + 2 * np.pi * phase
        upright[:, 0] += stance.stride * np.sin(step) * reach
        upright[:, 2] += 0.25 * stance.stride * max(0.0, np.cos(step)) * reach
        if fore:
            folded = FORE_FOLDED * (1, side, 1)
        else:
            folded = (HIND_UPPER if side == stance.side else HIND_LOWER) * (1, stance.side, 1)
            folded[2:, 1] *= stance.sprawl
        joints = upright + stance.down * (folded - upright)
        flat = Y + stance.down * stance.side * (0.3 if fore else 2.0) * Z
        legs.append(limb(joints, FORE_RADII if fore else HIND_RADII, flat))
    return legs

"""Surfaces lofted through a few cross-sections. A surface is an array of rings × points on a ring × 3."""

from functools import cache

import numpy as np
from scipy.interpolate import CubicSpline

from herdmark.arrays import Array


def loft(centres: Array, across: Array, up: Array, taper: Array | float = 0.0, around: int = 8) -> Array:
    """A tube through rounded rings with the half-axes `across` and `up`, narrower on top by `taper`."""
    blend = _spline(len(centres))
    cosine, sine = _ring(around)
    narrowing = 1 - (blend @ np.broadcast_to(taper, len(centres)))[:, None, None] * sine
    surface: Array = (
        (blend @ centres)[:, None]
        + (blend @ across)[:, None] * cosine * narrowing
        + (blend @ up)[:, None] * sine
    )
    return surface


def limb(joints: Array, radii: Array, across: Array) -> Array:
    """A tube through `joints`. `radii` holds each joint's half-width along `across`, and its half-depth."""
    along = unit(np.gradient(joints, axis=0))
    across = unit(across - along * (along @ across)[:, None])
    return loft(joints, across * radii[:, :1], np.cross(along, across) * radii[:, 1:])


def vertices_of(surfaces: list[Array]) -> Array:
    return np.concatenate([surface.reshape(-1, 3) for surface in surfaces])


def triangles_of(surfaces: list[Array]) -> Array:
    starts = np.cumsum([0, *(surface.size // 3 for surface in surfaces[:-1])])
    return np.concatenate(
        [_triangles(*s.shape[:2]) + start for s, start in zip(surfaces, starts, strict=True)]
    )


def unit(vectors: Array) -> Array:
    scaled: Array = vectors / (np.sqrt((vectors * vectors).sum(-1, keepdims=True)) + 1e-9)
    return scaled


@cache
def _spline(knots: int) -> Array:
    weights: Array = CubicSpline(np.arange(knots), np.eye(knots), bc_type="natural")(
        np.linspace(0, knots - 1, 2 * knots - 1)
    )
    return weights


@cache
def _ring(around: int) -> tuple[Array, Array]:
    angle = np.linspace(0, 2 * np.pi, around, endpoint=False)[:, None]
    cosine, sine = (np.sign(wave) * np.abs(wave) ** 0.85 for wave in (np.cos(angle), np.sin(angle)))
    return cosine, sine


def _triangles(rings: int, around: int) -> Array:
    index = np.arange(rings * around).reshape(rings, around)
    beside = np.roll(index, -1, axis=1)
    quads = np.stack([index[:-1], beside[:-1], beside[1:], index[1:]], -1).reshape(-1, 4)
    return np.concatenate([quads[:, [0, 1, 2]], quads[:, [0, 2, 3]]])

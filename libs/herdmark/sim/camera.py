"""A pinhole camera, and the rasteriser that turns triangles into its pixels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from herdmark.arrays import Array


@dataclass(frozen=True)
class Camera:
    position: Array
    axes: Array  # rows: right, down, forward
    focal: float
    shape: tuple[int, int]  # height, width

    @classmethod
    def aimed(
        cls, target: Array, distance: float, elevation: float, focal: float, shape: tuple[int, int]
    ) -> Self:
        """Looking at `target` along +y, from `elevation` degrees above the horizon."""
        sine, cosine = np.sin(np.radians(elevation)), np.cos(np.radians(elevation))
        axes = np.array([[1, 0, 0], [0, -sine, -cosine], [0, cosine, -sine]])
        return cls(target - distance * axes[2], axes, focal, shape)

    def project(self, points: Array) -> Array:
        """n × 3: x and y in pixels, and depth in metres."""
        seen: Array = (points - self.position) @ self.axes.T
        seen[:, :2] = seen[:, :2] / seen[:, 2:] * self.focal + np.array(self.shape[::-1]) / 2
        return seen


@dataclass(frozen=True)
class Fragments:
    """The nearest surface point in each pixel that a mesh covers."""

    pixels: Array  # flat indices into the picture
    depth: Array
    corners: Array  # n × 3 vertex indices
    weights: Array  # n × 3

    def interpolate(self, per_vertex: Array) -> Array:
        values: Array = (self.weights[:, None] @ per_vertex.astype(np.float32)[self.corners])[:, 0]
        return values


def rasterise(camera: Camera, vertices: Array, triangles: Array) -> Fragments:
    height, width = camera.shape
    x, y, z = camera.project(vertices).astype(np.float32).T[:, triangles.T]
    area = (x[1] - x[0]) * (y[2] - y[0]) - (x[2] - x[0]) * (y[1] - y[0])
    left, right = np.ceil(x.min(0)).clip(0, width), np.ceil(x.max(0)).clip(0, width)
    top, bottom = np.ceil(y.min(0)).clip(0, height), np.ceil(y.max(0)).clip(0, height)
    spans = (right - left).astype(int)
    facing = (area < 0) & (z.min(0) > 0.2)
    counts = np.where(facing, spans * (bottom - top).astype(int), 0)

    # Try every pixel in every triangle's bounding box, all at once.
    face = np.repeat(np.arange(len(triangles)), counts)
    row, column = np.divmod(np.arange(len(face)) - (np.cumsum(counts) - counts)[face], spans[face])
    px, py = left[face] + column.astype(np.float32), top[face] + row.astype(np.float32)
    dx, dy = px - x[0][face], py - y[0][face]
    second = (dx * (y[2] - y[0])[face] - dy * (x[2] - x[0])[face]) / area[face]
    third = (dy * (x[1] - x[0])[face] - dx * (y[1] - y[0])[face]) / area[face]
    inside = np.flatnonzero((second >= -1e-4) & (third >= -1e-4) & (second + third <= 1 + 1e-4))

    face, second, third = face[inside], second[inside], third[inside]
    weights = np.stack([1 - second - third, second, third], 1)
    depth = weights[:, 0] * z[0][face] + second * z[1][face] + third * z[2][face]
    pixels = py[inside].astype(int) * width + px[inside].astype(int)
    nearest = np.full(height * width, np.inf, np.float32)
    np.minimum.at(nearest, pixels, depth)
    won = np.flatnonzero(depth == nearest[pixels])
    return Fragments(pixels[won], depth[won], triangles[face[won]], weights[won])

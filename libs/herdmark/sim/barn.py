"""The pen without its animals: floor, bedding, walls and rails."""

import numpy as np

from herdmark.arrays import Array
from herdmark.sim.camera import Camera, rasterise
from herdmark.sim.mesh import limb, triangles_of, vertices_of
from herdmark.sim.noise import solid_noise
from herdmark.sim.render import Backdrop

HALF_WIDTH, HALF_DEPTH = 5.4, 3.9  # metres
FLOORS = np.array([[0.21, 0.19, 0.165], [0.2, 0.155, 0.11], [0.15, 0.15, 0.145]])
STRAW, ALLEY, STEEL = np.array([[0.4, 0.3, 0.14], [0.36, 0.36, 0.35], [0.5, 0.53, 0.56]])


def barn(camera: Camera, rng: np.random.Generator) -> Backdrop:
    radiance = _floor(camera, rng).astype(np.float32)
    depth = np.full(len(radiance), np.inf, np.float32)
    rails = _rails()
    fragments = rasterise(camera, vertices_of(rails), triangles_of(rails))
    radiance[fragments.pixels] = (
        STEEL * (0.9 + 0.1 * solid_noise(fragments.interpolate(vertices_of(rails)) * 3))[:, None]
    )
    depth[fragments.pixels] = fragments.depth
    return Backdrop(radiance.reshape(*camera.shape, 3), depth.reshape(camera.shape))


def _floor(camera: Camera, rng: np.random.Generator) -> Array:
    pixels = np.indices(camera.shape).reshape(2, -1).T[:, ::-1] - np.array(camera.shape[::-1]) / 2
    rays = np.column_stack([pixels / camera.focal, np.ones(len(pixels))]) @ camera.axes
    ground = camera.position + rays * (camera.position[2] / np.maximum(-rays[:, 2:], 0.05))
    x, y, _ = ground.T
    origin = rng.uniform(0, 50, 3)
    coarse, middle, fine = (solid_noise(ground * scale + origin) for scale in (0.6, 3.3, 17))
    colour = FLOORS[rng.integers(len(FLOORS))] * np.exp(0.13 * coarse + 0.08 * middle + 0.06 * fine)[:, None]
    bedding = np.clip((y - 1.2 + 0.4 * coarse + 0.2 * middle + 0.25 * fine) * 1.2, 0, 1)[:, None]
    colour += bedding * (STRAW * np.exp(0.1 * middle + 0.2 * fine)[:, None] - colour)
    colour[(y < -2.7) & (x % 0.2 < 0.04) & (y % 0.7 < 0.55)] *= 0.35  # slats
    outside = (np.abs(x) > HALF_WIDTH) | (y > HALF_DEPTH)
    floor: Array = np.where(outside[:, None], ALLEY * np.exp(0.07 * coarse + 0.03 * fine)[:, None], colour)
    return floor


def _rails() -> list[Array]:
    corners = np.array([[-1, -1, 0], [-1, 1, 0], [1, 1, 0], [1, -1, 0]]) * (HALF_WIDTH, HALF_DEPTH, 0)
    up, radii = np.array([0, 0, 1.0]), np.full((2, 2), 0.03)
    rails = []
    for side in (corners[:2], corners[1:3], corners[2:]):
        posts = np.linspace(side[0], side[1], 7)
        rails += [
            limb(np.array([post, post + 1.4 * up]), 1.5 * radii, np.array([1.0, 0, 0])) for post in posts
        ]
        rails += [limb(posts[i : i + 2] + z * up, radii, up) for i in range(6) for z in (0.45, 0.9, 1.35)]
    return rails

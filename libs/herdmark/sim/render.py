"""Cows drawn into a scene, with the truth about each."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from herdmark.arrays import Array, Mask, Picture
from herdmark.sim.camera import Camera, Fragments, rasterise
from herdmark.sim.coat import WHITE
from herdmark.sim.cow import Cow, Stance, template
from herdmark.sim.light import Light
from herdmark.sim.mesh import unit
from herdmark.sim.noise import solid_noise

MUD = np.array([0.33, 0.25, 0.15])


@dataclass(frozen=True)
class Placed:
    cow: Cow
    stance: Stance
    x: float = 0.0
    y: float = 0.0
    heading: float = 0.0  # radians from +x

    def in_world(self) -> tuple[Array, Array]:
        """Her vertices and keypoints."""
        turn = Rotation.from_rotvec([0, 0, self.heading]).as_matrix().T
        vertices, keypoints = (p @ turn + (self.x, self.y, 0) for p in self.cow.posed(self.stance))
        return vertices, keypoints


@dataclass(frozen=True)
class Figure:
    """The truth about one animal in one picture."""

    mask: Mask  # what shows of her
    white: Array  # how white her coat is at each of those pixels, and NaN elsewhere
    visible: float  # the share of her that no other animal or rail hides
    keypoints: Array  # in pixels
    stance: Stance

    @property
    def behaviour(self) -> str:
        return "lying" if self.stance.down > 0.5 else "standing"

    @property
    def side(self) -> str | None:
        return {1: "right", -1: "left"}[self.stance.side] if self.behaviour == "lying" else None

    @property
    def orientation(self) -> float:
        dx, dy = self.keypoints[0] - self.keypoints[1]
        return float(np.degrees(np.arctan2(-dy, dx)) % 360)


@dataclass(frozen=True)
class Backdrop:
    """The scene without its animals."""

    radiance: Array  # height × width × 3, float32
    depth: Array  # height × width, float32; infinite where nothing can hide an animal


@dataclass(frozen=True)
class Rendering:
    picture: Picture
    figures: list[Figure]


def render(
    animals: list[Placed], camera: Camera, light: Light, backdrop: Backdrop, rng: np.random.Generator
) -> Rendering:
    bodies = [animal.in_world() for animal in animals]
    radiance = backdrop.radiance * _shadows([vertices for vertices, _ in bodies], camera, light)
    depth = backdrop.depth.copy()
    owner = np.full(camera.shape, -1, np.int16)
    whites = np.zeros(camera.shape, np.float32)
    areas = []
    for index, (animal, (vertices, _)) in enumerate(zip(animals, bodies, strict=True)):
        fragments = rasterise(camera, vertices, template()[1])
        colour, white = _paint(animal.cow, vertices, fragments, camera, light)
        front = fragments.depth < depth.ravel()[fragments.pixels]
        pixels = fragments.pixels[front]
        radiance.reshape(-1, 3)[pixels] = colour[front]
        depth.ravel()[pixels] = fragments.depth[front]
        owner.ravel()[pixels] = index
        whites.ravel()[pixels] = white[front]
        areas.append(max(1, len(fragments.pixels)))
    figures = []
    for index, (animal, (_, keypoints), area) in enumerate(zip(animals, bodies, areas, strict=True)):
        mask = owner == index
        figures.append(
            Figure(
                mask,
                np.where(mask, whites, np.nan),
                mask.sum() / area,
                camera.project(keypoints)[:, :2],
                animal.stance,
            )
        )
    return Rendering(light.develop(radiance, rng), figures)


def _paint(
    cow: Cow, vertices: Array, fragments: Fragments, camera: Camera, light: Light
) -> tuple[Array, Array]:
    """Each fragment's colour, and how white the coat is there."""
    at_rest, triangles = template()
    a, b, c = vertices[triangles.T]
    faces = np.cross(b - a, c - a)
    normals = np.stack([np.bincount(triangles.ravel(), np.repeat(axis, 3)) for axis in faces.T], 1)
    rest, normals = np.split(fragments.interpolate(np.hstack([at_rest, unit(normals)])), 2, axis=1)
    # Dirt and the lie of the hair are seeded by the light, so that they never give away who she is.
    grime = solid_noise(rest * (5, 3.5, 2.5) + 40 * light.direction)
    white = cow.coat.white_at(rest)[:, None]
    albedo = white * WHITE + (1 - white) * cow.coat.dark
    soil = (light.dirt * (0.35 * grime + 1.3 - rest[:, 2])).clip(0, 0.8)[:, None]
    albedo += soil * (MUD - albedo) * (0.25 + 0.75 * white)
    albedo[(rest[:, 2] < 0.06) | (rest[:, 0] > 1.66)] *= 0.35  # hooves and muzzle
    normals = unit(normals + 0.13 * grime[:, None] * (1, 0.5, 0))
    return light.shade(albedo, normals, unit(camera.position - vertices.mean(0))), white[:, 0]


def _shadows(bodies: list[Array], camera: Camera, light: Light) -> Array:
    shadow = np.zeros(camera.shape, np.uint8)
    for vertices in bodies:
        fallen = vertices[::7] - 0.4 * vertices[::7, 2:] * light.direction
        outline = camera.project(fallen * (1, 1, 0))[:, :2].astype(np.int32)
        cv2.fillConvexPoly(shadow, cv2.convexHull(outline), (255,))
    softness = max(3, camera.shape[1] // 40)
    kept: Array = 1 - cv2.blur(shadow, (softness, softness))[..., None] * np.float32(0.45 / 255)
    return kept

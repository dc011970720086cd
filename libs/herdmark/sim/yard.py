"""Crowded corners of barns: from a wall or from above, by day or in infrared, and behind bars."""

from dataclasses import replace

import cv2
import numpy as np

from herdmark.arrays import Array, Picture
from herdmark.sim.camera import Camera, rasterise
from herdmark.sim.cow import Cow
from herdmark.sim.light import Light
from herdmark.sim.mesh import limb, triangles_of, vertices_of
from herdmark.sim.noise import flat_noise
from herdmark.sim.portraits import GROUNDS, Shot, degraded, stance_in
from herdmark.sim.render import Backdrop, Placed, Rendering, render

SAND = np.array([0.45, 0.42, 0.4])
UP = np.array([0, 0, 1.0])


def yard(rng: np.random.Generator, shape: tuple[int, int], night: bool | None = None) -> Rendering:
    """A row of cubicles or a feed fence, and some cows at large. One cow is from 60 to 220 pixels long."""
    elevation = rng.uniform(65, 90) if rng.random() < 0.35 else rng.uniform(15, 60)
    per_metre, distance = np.exp(rng.uniform(np.log(27), np.log(95))), rng.uniform(5, 12)
    camera = Camera.aimed(0.6 * UP, distance, elevation, distance * per_metre, shape)
    reach = min(0.5 * max(shape) / per_metre, 0.6 * distance)
    heading, lying = rng.uniform(0, 2 * np.pi), rng.random() < 0.55
    forward, across = (
        np.array([np.cos(heading), np.sin(heading), 0]),
        np.array([-np.sin(heading), np.cos(heading), 0]),
    )
    origin, spacing = (
        rng.normal(0, 0.3 * reach) * forward,
        rng.uniform(1.05, 1.3) if lying else rng.uniform(0.7, 0.95),
    )
    places = [origin + n * across for n in np.arange(-reach, reach, spacing) + rng.uniform(0, 0.5)]
    taken = rng.random(len(places)) < rng.uniform(0.1, 1)
    animals = [
        _placed(p, heading + rng.normal(0, 0.15), lying and rng.random() < 0.9, rng)
        for p in np.array(places)[taken]
    ]
    for _ in range(rng.poisson(0.8 * reach)):
        place = rng.uniform(-reach, reach, 3)
        if all(np.hypot(place[0] - other.x, place[1] - other.y) > 1.7 for other in animals):
            animals.append(_placed(place, rng.uniform(0, 2 * np.pi), rng.random() < 0.3, rng))

    bars = [
        (place + forward + z * UP, place + forward + spacing * across + z * UP)
        for place in places
        for z in (1.25, 1.6)[: 2 - lying]
    ]
    for place in (place + spacing / 2 * across for place in places):
        bars += [(place + forward, place + forward + 1.6 * UP)]
        bars += [(place - 0.9 * forward + z * UP, place + forward + z * UP) for z in (0.55, 1.1) if lying]
    for _ in range(rng.poisson(1.0)):  # gates and posts
        foot, way = rng.uniform(-reach, reach, 3) * (1, 1, 0), rng.normal(0, 1.2, 3) * (1, 1, 0)
        bars += [(foot, foot + 2.5 * UP), *((foot + z * UP, foot + way + z * UP) for z in (0.5, 0.95, 1.4))]
    light = replace(Light.random(rng), infrared=rng.random() < 0.3 if night is None else night)
    rendering = render(animals, camera, light, _backdrop(camera, bars, rng), rng)
    return replace(rendering, picture=_exposed(degraded(rendering.picture, rng), light.infrared, rng))


def _placed(place: Array, heading: float, down: bool, rng: np.random.Generator) -> Placed:
    stance = stance_in(Shot(0, 0, down, rng.choice([-1, 1])), rng)
    return Placed(
        Cow.random(rng), stance, place[0] + rng.normal(0, 0.06), place[1] + rng.normal(0, 0.06), heading
    )


def _backdrop(camera: Camera, bars: list[tuple[Array, Array]], rng: np.random.Generator) -> Backdrop:
    shape, size = camera.shape, max(camera.shape)
    radiance, depth = _surface(shape, rng), np.full(shape, np.inf, np.float32)
    for _ in range(rng.poisson(3)):  # walls, alleys, mats, troughs and patches of sun
        patch = np.zeros(shape, np.uint8)
        box = cv2.boxPoints(
            (
                rng.uniform(0, size, 2).tolist(),
                (size * rng.uniform(0.2, 1, 2) ** 2).tolist(),
                rng.uniform(0, 180),
            )
        )
        cv2.fillConvexPoly(patch, box.astype(np.int32), (1,))
        radiance = np.where(
            patch[..., None], _surface(shape, rng) * np.float32(rng.uniform(0.3, 2)), radiance
        )
    pipes = [
        limb(np.array(ends), np.full((2, 2), rng.uniform(0.022, 0.04)), np.array([0.6, 0.5, 0.62]))
        for ends in bars
    ]
    fragments = rasterise(camera, vertices_of(pipes), triangles_of(pipes))
    streaks = 1 + 0.2 * flat_noise(rng, shape, 3).ravel()[fragments.pixels, None]
    radiance.reshape(-1, 3)[fragments.pixels] = streaks * rng.uniform(0.08, 0.7) * rng.uniform(0.85, 1.15, 3)
    depth.ravel()[fragments.pixels] = fragments.depth
    return Backdrop(radiance, depth)


def _surface(shape: tuple[int, int], rng: np.random.Generator) -> Array:
    """Concrete, slats, straw or trampled sand."""
    colour = [*GROUNDS, SAND][rng.integers(5)] * np.exp(rng.normal(0, 0.4) + rng.normal(0, 0.09, 3))
    texture = sum(rng.uniform(0, 0.3) * flat_noise(rng, shape, blob) for blob in (1.5, 6, 40))
    texture += (
        rng.uniform(0, 1) ** 2 * 2 * np.gradient(np.abs(flat_noise(rng, shape, rng.uniform(6, 16))), axis=0)
    )
    if rng.random() < 0.35:
        rows, columns = np.indices(shape, np.float32)
        texture -= rng.uniform(0.3, 1.2) * (
            (rows * rng.normal() + columns * rng.normal()) / rng.uniform(5, 14) % 1 < 0.25
        )
    radiance: Array = (np.exp(texture)[..., None] * colour).astype(np.float32)
    return radiance


def _exposed(picture: Picture, infrared: bool, rng: np.random.Generator) -> Picture:
    """Dust and cobwebs veil an infrared picture, and by day it may be far too dark or too bright."""
    uneven = flat_noise(rng, picture.shape[:2], 120)[..., None]
    if infrared:
        veil = rng.uniform(0.1, 0.75)
        seen = (1 - veil) * picture * np.exp(0.2 * uneven) + veil * rng.uniform(30, 140) * (1 + 0.2 * uneven)
    else:
        seen = picture * np.exp(0.15 * uneven + rng.choice([0, -1.1, 0.8], p=[0.7, 0.15, 0.15]))
    exposed: Picture = seen.clip(0, 255).astype(np.uint8)
    return exposed

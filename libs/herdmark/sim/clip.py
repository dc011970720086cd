"""A simulated camera's recording."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np

from herdmark.frames.writer import VideoWriter
from herdmark.sim.barn import barn
from herdmark.sim.camera import Camera
from herdmark.sim.cow import Cow, template
from herdmark.sim.light import Light
from herdmark.sim.mesh import unit
from herdmark.sim.pen import Pen
from herdmark.sim.render import Rendering, render
from herdmark.vision.cutout import box_of


@dataclass(frozen=True)
class Appearance:
    animal: str
    box: tuple[int, int, int, int]
    behaviour: str
    orientation: float


@dataclass(frozen=True)
class Clip:
    cows: dict[str, Cow]
    seconds: int
    seed: int  # of where they walk
    farm: int = 0  # the seed of the barn, its light and the camera's place
    infrared: bool = False
    fps: int = 3
    width: int = 896

    def renderings(self) -> Iterator[Rendering]:
        style, rng = np.random.default_rng(self.farm), np.random.default_rng(self.seed)
        shape = (self.width * 9 // 16, self.width)
        camera = Camera.aimed(np.array([0, -0.5, 0.4]), 11, style.uniform(30, 44), 0.92 * self.width, shape)
        light = Light(unit(np.array([*style.normal((0, -0.4), 0.3), 1])), infrared=self.infrared)
        backdrop, pen = barn(camera, style), Pen(list(self.cows.values()), rng)
        for frame in range(self.seconds * self.fps):
            yield render(pen.at(frame / self.fps), camera, light, backdrop, rng)

    def appearances(self, rendering: Rendering) -> list[Appearance]:
        return [
            Appearance(name, box_of(f.mask), f.behaviour, f.orientation)
            for name, f in zip(self.cows, rendering.figures, strict=True)
            if f.mask.any()
        ]

    def record(self, path: Path) -> list[list[Appearance]]:
        """Writes the video, and returns the truth about each frame."""
        truth = []
        with VideoWriter(path, self.fps) as video:
            for frame, rendering in enumerate(self.renderings()):
                video.add(rendering.picture, frame / self.fps)
                truth.append(self.appearances(rendering))
        return truth


def herd_of(names: list[str], rng: np.random.Generator) -> dict[str, Cow]:
    """Pied cows as the coat paper defines them: between a fifth and four fifths of the trunk is white."""
    rest, _ = template()
    trunk = rest[(np.abs(rest[:, 0]) < 0.75) & (rest[:, 2] > 0.85)]
    cows = (Cow.random(rng) for _ in count())
    pied = (cow for cow in cows if 0.2 < cow.coat.white_at(trunk).mean() < 0.8)
    return {name: next(pied) for name in names}


def solid_cow(colour: tuple[float, float, float], rng: np.random.Generator) -> Cow:
    cow = Cow.random(rng, whiteness=-np.inf)
    return replace(cow, coat=replace(cow.coat, dark=colour))


def two_visits(seed: int) -> tuple[Clip, Clip]:
    """Five cows, and later the same five with a stranger among them."""
    cows = herd_of(["a", "b", "c", "d", "e", "stranger"], np.random.default_rng(seed))
    known = {name: cow for name, cow in cows.items() if name != "stranger"}
    return Clip(known, 40, seed=2 * seed + 1, farm=seed), Clip(cows, 24, seed=2 * seed + 2, farm=seed)

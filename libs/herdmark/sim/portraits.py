"""Single animals in endless variety, for training."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from herdmark.arrays import Array, Mask, Picture
from herdmark.sim.camera import Camera
from herdmark.sim.cow import Cow, Stance
from herdmark.sim.light import Light
from herdmark.sim.noise import flat_noise
from herdmark.sim.render import Backdrop, Figure, Placed, render

SHAPE = (144, 144)
GROUNDS = np.array([[0.1, 0.18, 0.06], [0.25, 0.24, 0.22], [0.07, 0.065, 0.06], [0.4, 0.3, 0.15]])


@dataclass(frozen=True)
class Shot:
    """How an animal is seen. Angles are in degrees."""

    heading: float
    elevation: float
    down: bool
    side: int

    @classmethod
    def random(cls, rng: np.random.Generator, overhead: float) -> Self:
        """From above with the probability `overhead`, otherwise from a wall."""
        above = rng.random() < overhead
        return cls(
            heading=rng.uniform(0, 360),
            elevation=rng.uniform(70, 90) if above else rng.uniform(8, 62),
            down=rng.random() < (0.15 if above else 0.42),
            side=rng.choice([-1, 1]),
        )

    def nearby(self, rng: np.random.Generator) -> Self:
        """Another look at much the same part of her."""
        return replace(
            self,
            heading=self.heading + rng.normal(0, 90 if self.elevation > 70 else 20),
            elevation=float(np.clip(self.elevation + rng.normal(0, 8), 5, 90)),
            down=self.down != (rng.random() < 0.08),
        )


def portrait(
    cow: Cow, shot: Shot, rng: np.random.Generator, crowded: bool = False, light: Light | None = None
) -> tuple[Picture, Figure]:
    """The whole animal, filling the picture, and when `crowded` with a neighbour at her side."""
    distance = rng.uniform(3.2, 9)
    target = np.array([0.15 * np.cos(np.radians(shot.heading)), 0, 0.4 if shot.down else 0.85])
    camera = Camera.aimed(target, distance, shot.elevation, distance * SHAPE[1] / 3.0, SHAPE)
    animals = [Placed(cow, stance_in(shot, rng), heading=np.radians(shot.heading))]
    if crowded:
        bearing = np.radians(shot.heading + rng.choice([-90, 90]) + rng.normal(0, 25))
        x, y = rng.uniform(0.85, 1.2) * np.array([np.cos(bearing), np.sin(bearing)])
        heading = np.radians(shot.heading + rng.normal(0, 15))
        animals.append(Placed(Cow.random(rng), stance_in(shot, rng), x, y, heading))
    rendering = render(animals, camera, light or Light.random(rng), _ground(rng), rng)
    return degraded(rendering.picture, rng), rendering.figures[0]


def roughened(figure: Figure, rng: np.random.Generator) -> Mask:
    """Her mask as a segmenter gives it in a barn: ragged, and short of what a fence or neighbour hides."""
    mask = figure.mask.astype(np.float32)
    withers, tail = figure.keypoints[:2]
    spine = withers - tail
    rows, columns = np.indices(mask.shape)
    if rng.random() < 0.3:  # head through the feed fence
        along = ((columns - withers[0]) * spine[0] + (rows - withers[1]) * spine[1]) / (spine @ spine + 1)
        mask[along > rng.uniform(0.05, 0.4)] = 0
    if rng.random() < 0.25:  # behind a neighbour
        angle = rng.uniform(0, 2 * np.pi)
        centre = (withers + tail) / 2 + (0, 10) + 42 * np.array([np.cos(angle), abs(np.sin(angle))])
        axes = rng.integers(10, 30, 2).tolist()
        cv2.ellipse(mask, centre.astype(int).tolist(), axes, rng.uniform(0, 180), 0, 360, (0,), -1)
    blurred = cv2.GaussianBlur(mask, (0, 0), rng.uniform(0.5, 2))
    rough: Mask = blurred > (rng.uniform(0.35, 0.6) + 0.12 * flat_noise(rng, SHAPE, 8)).clip(0.1, 0.9)
    return rough if rough.sum() > 0.5 * figure.mask.sum() else figure.mask


def torso_box(figure: Figure, rng: np.random.Generator) -> tuple[slice, slice]:
    """A close crop as people and detectors cut it: round the whole animal, or from withers to tail."""
    rows, columns = np.nonzero(figure.mask)
    points = np.stack([columns, rows], 1)
    withers, tail = figure.keypoints[:2]
    spine = withers - tail
    along = (points - tail) @ spine / (spine @ spine + 1)
    torso = (along < rng.uniform(0.9, 1.25)) & (along > rng.uniform(-0.35, 0.1))
    if rng.random() < 0.8 and torso.mean() > 0.4:
        points = points[torso]
    low, high = np.quantile(points, [0.004, 0.996], axis=0)
    margins = rng.uniform(-0.05, 0.1, (2, 2)) * (high - low)
    (left, top), (right, bottom) = np.maximum([low - margins[0], high + margins[1] + 2], 0).astype(int)
    return slice(top, bottom), slice(left, right)


def stance_in(shot: Shot, rng: np.random.Generator) -> Stance:
    return Stance(
        down=float(shot.down),
        side=shot.side,
        gait=rng.uniform(0, 2 * np.pi),
        stride=rng.uniform(0, 0.3),
        neck_drop=rng.uniform(-0.6, 0.25) if shot.down else rng.uniform(-0.3, 1.1),
        neck_turn=rng.normal(0, 0.7 if shot.down else 0.4),
        bend=rng.normal(0.08 * shot.side * shot.down, 0.07),
        sprawl=rng.uniform(0.6, 1.2),
        tail_swing=rng.normal(0, 0.15),
    )


def _ground(rng: np.random.Generator) -> Backdrop:
    colour = GROUNDS[rng.integers(len(GROUNDS))] * np.exp(rng.normal(0, 0.5) + rng.normal(0, 0.09, 3))
    texture = sum(rng.uniform(0, 0.3) * flat_noise(rng, SHAPE, blob) for blob in (1.5, 6, 30))
    radiance: Array = (np.exp(texture)[..., None] * colour).astype(np.float32)
    for _ in range(rng.poisson(1.5)):  # kerbs, slats and rails
        ends = rng.integers(-40, 170, (2, 2)).tolist()
        shade = (rng.uniform(0.1, 0.85) ** 2 * rng.uniform(0.85, 1.15, 3)).tolist()
        cv2.line(radiance, ends[0], ends[1], shade, int(rng.integers(1, 14)))
    return Backdrop(radiance, np.full(SHAPE, np.inf, np.float32))


def degraded(picture: Picture, rng: np.random.Generator) -> Picture:
    """Cheap cameras blur, and then sharpen to hide it."""
    blurred = cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.6, 1.4))
    share = rng.uniform(-0.9, 1)
    return cv2.addWeighted(picture, 1 - share, blurred, share, 0)

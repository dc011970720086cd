"""A pig as a camera above her sees her: her own back, and the way that she happens to hold it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from scipy.interpolate import PchipInterpolator

from herdmark.arrays import Array
from herdmark.sim.noise import flat_noise

SPACING = 0.0035  # metres between the points of her skin
PEN_MATES = 0.03  # by which their length, width and height differ from the pen's, at most
BETWEEN_PASSES = 0.02  # the deviation of each of the three

# From her tail to her snout, in lengths of her back: her width, and how far her spine lies below its top.
STATIONS = np.array([-0.04, 0, 0.06, 0.14, 0.25, 0.38, 0.52, 0.66, 0.78, 0.88, 0.97, 1.08, 1.2, 1.38])
WIDTHS = np.array([0.2, 0.6, 0.92, 1.02, 0.93, 0.84, 0.85, 0.86, 0.93, 0.97, 0.85, 0.67, 0.56, 0.22])
SAGS = np.array([0.5, 0.27, 0.12, 0.04, 0, 0.01, 0.04, 0.08, 0.13, 0.18, 0.24, 0.31, 0.4, 0.75])
RELIEF = (32, 96)  # cells across her and along her


@dataclass(frozen=True)
class Skin:
    points: Array  # n × 3: ahead of the rump, to her left, and up
    length: float
    width: float


@dataclass(frozen=True)
class Pig:
    size: Array  # length, width and height
    widths: Array
    sags: Array
    squareness: Array  # of each cross-section: 2 is an ellipse
    relief: Array  # muscle and bone, in widths
    ears: float  # how far they stand out

    @classmethod
    def typical(cls, rng: np.random.Generator, scale: float | None = None) -> Self:
        """Of a new pen: a breed, at some age from a weaner to a finisher, whose scale is 1."""
        scale = scale or rng.triangular(0.6, 1, 1.2)
        size = scale * np.array([0.95, 0.31, 0.64]) * rng.lognormal(0, (0.06, 0.06, 0.04))
        groove = np.exp(-((np.linspace(-1, 1, RELIEF[0]) / rng.uniform(0.12, 0.3)) ** 2))[:, None]
        relief = groove * (rng.normal(0, 0.008) + 0.006 * flat_noise(rng, (1, RELIEF[1]), 25))
        plain = cls(size, WIDTHS, SAGS, np.full(len(STATIONS), rng.uniform(1.9, 2.6)), relief, rng.uniform())
        return replace(plain.pen_mate(rng), size=size)

    def pen_mate(self, rng: np.random.Generator) -> Self:
        def drift(deviation: float) -> Array:
            return deviation * np.convolve(rng.normal(size=len(STATIONS) + 1), [0.7, 0.7], "valid")

        return replace(
            self,
            size=self.size * (1 + rng.uniform(-PEN_MATES, PEN_MATES, 3)),
            widths=self.widths * (1 + drift(0.03)),
            sags=self.sags + drift(0.012),
            squareness=self.squareness * (1 + drift(0.06)),
            relief=self.relief + _muscles(rng),
        )

    def grown(self, days: float, seed: int) -> Self:
        """About 1% in weight a day, more in width than in height. Her shape drifts as well."""
        rng, months = np.random.default_rng(seed), days / 28
        later, change = self.pen_mate(rng), 0.5 * months
        return replace(
            self,
            size=self.size * np.array([1.08, 1.12, 1.07]) ** (months * rng.uniform(0.7, 1.3)),
            widths=self.widths + change * (later.widths - self.widths),
            sags=self.sags + change * (later.sags - self.sags),
            squareness=self.squareness + change * (later.squareness - self.squareness),
            relief=self.relief * 0.85**months + change * (later.relief - self.relief),
        )

    @cached_property
    def skin(self) -> Skin:
        length, width, height = self.size
        along = np.arange(STATIONS[0], STATIONS[-1], SPACING / length)
        across = np.sin(np.linspace(-1, 1, int(1.5 * width / SPACING)) * 1.5)[:, None]
        widths, sags, squareness = PchipInterpolator(STATIONS, [self.widths, self.sags, self.squareness], 1)(
            along
        )
        fall = 0.55 * widths * (1 - (1 - np.abs(across) ** squareness) ** (1 / squareness))
        relief = cv2.resize(self.relief.astype(np.float32), fall.shape[::-1], interpolation=cv2.INTER_CUBIC)
        trunk = np.broadcast_arrays(length * along, width * widths * across / 2, relief - sags - fall)
        points = np.vstack([np.stack(trunk, -1).reshape(-1, 3), self._ears_and_tail()])
        points[:, 2] = height + width * points[:, 2]
        return Skin(points.astype(np.float32), length, width)

    def _ears_and_tail(self) -> Array:
        """With heights in widths, from the top of her back."""
        length, width, _ = self.size
        out, wide = (part.ravel() for part in np.meshgrid(np.linspace(0, 1, 60), np.linspace(-1, 1, 36)))
        leaf = 0.17 * width * wide * np.sin(np.pi * out**0.8)
        ahead, aside = 1.15 * length + 0.3 * width * out + leaf, width * (0.15 + 0.4 * out)
        up = -0.42 + (0.4 * self.ears - 0.2) * out - 0.05 * wide**2
        tail = np.column_stack([-0.02 * length - 0.3 * width * out, 0.04 * width * wide, -0.35 - 0.1 * out])
        return np.vstack([np.column_stack([ahead, aside, up]), np.column_stack([ahead, -aside, up]), tail])


def _muscles(rng: np.random.Generator) -> Array:
    """On a finisher, about 2.5 mm that her two sides share, and 1 mm that they do not."""
    shared, own = flat_noise(rng, RELIEF, 7), flat_noise(rng, RELIEF, 7)
    relief: Array = 0.006 * (shared + shared[::-1]) + 0.0035 * own
    return relief


def held(skin: Skin, pass_seed: int, rng: np.random.Generator) -> Array:
    """Her points about her middle. Her size and carriage last for a pass, and each frame adds its own."""
    lasting = np.random.default_rng(pass_seed)
    sway, twist, arch, pitch, roll, nod, turn = 0.85 * lasting.normal(size=7) + 0.5 * rng.normal(size=7)
    x, y, z = skin.points.T
    along, width = x / np.float32(skin.length), skin.width
    middle, head = 2 * along.clip(max=1.1) - 1, (along - 0.9).clip(0)
    stride = np.sin(rng.uniform(0, 2 * np.pi) + 4 * along) * middle**2
    flesh = flat_noise(lasting, (8, 24), 4)  # A full belly, or a tense muscle.
    rows, columns = (4 + 6 * y / width).clip(0, 7), (16 * along).clip(0, 23)
    z = z + width * (0.003 * _looked_up(flesh, rows, columns) + 0.04 * pitch * middle)
    z += y * (0.03 * roll + 0.04 * stride) - 0.035 * width * arch * middle**2
    z += width * (1.2 * nod - 0.5).clip(-4, 1.5) * head**1.5
    stations = np.linspace(-0.2, 1.6, 60)
    heading = 0.15 * sway * (2 * stations - 1) + 0.06 * twist * (2 * stations - 1) ** 2
    heading += 0.8 * turn * (stations - 1).clip(0)
    spine = np.cumsum(np.exp(1j * heading)) * skin.length * (stations[1] - stations[0])
    longer, wider, higher = 1 + BETWEEN_PASSES * lasting.normal(size=3).clip(-2, 2)
    flat = longer * np.interp(along, stations, spine - spine[26])
    flat += 1j * wider * y * np.interp(along, stations, np.exp(1j * heading))
    return np.column_stack([flat.real, flat.imag, higher * z]).astype(np.float32)


def _looked_up(field: Array, rows: Array, columns: Array) -> Array:
    fine = cv2.resize(field, None, None, 16, 16, cv2.INTER_CUBIC)
    values: Array = fine[(16 * rows).astype(int), (16 * columns).astype(int)]
    return values

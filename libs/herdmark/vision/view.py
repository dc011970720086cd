"""What an animal is doing and which way she faces, and so which part of her the camera sees."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from herdmark.arrays import Array

BEHAVIOURS = ("standing", "lying_left", "lying_right")
DIRECTIONS = np.arange(0, 360, 15)
SURE = 0.8


@dataclass(frozen=True)
class View:
    """The default is a view of which nothing is known."""

    behaviour: str = "unknown"
    side: str | None = None
    orientation: float | None = None


@dataclass(frozen=True)
class Posture:
    """Probabilities of the BEHAVIOURS and of the DIRECTIONS."""

    behaviours: Array
    directions: Array

    @classmethod
    def sure_of(cls, view: View) -> Self:
        kind = f"lying_{view.side}" if view.behaviour == "lying" else view.behaviour
        nearness = 1 - angle_between(DIRECTIONS, view.orientation or 0) * len(DIRECTIONS) / 360
        return cls(np.equal(BEHAVIOURS, kind).astype(float), nearness.clip(0))

    @property
    def view(self) -> View:
        standing, left, right = self.behaviours
        if standing >= SURE:
            return View("standing", None, self._orientation())
        if left + right < SURE:
            return View("unknown", None, self._orientation())
        side = None if max(left, right) < SURE else "left" if left > right else "right"
        return View("lying", side, self._orientation())

    def _orientation(self) -> float | None:
        # Only the likeliest quarter is averaged: between "facing left" and "facing right" lies nonsense.
        near = angle_between(DIRECTIONS, DIRECTIONS[self.directions.argmax()]) <= 45
        if self.directions[near].sum() < 0.7:
            return None
        mean = self.directions[near] @ np.exp(1j * np.radians(DIRECTIONS[near]))
        return round(float(np.angle(mean, deg=True)) % 360, 1) % 360


def angle_between(first: Array | float, second: Array | float) -> Array:
    gap: Array = np.abs((np.subtract(first, second) + 180) % 360 - 180)
    return gap

"""Groups of animals seen alike, as section 2.5 of the coat paper draws them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from herdmark.arrays import Array
from herdmark.vision.cutout import Cutout
from herdmark.vision.view import BEHAVIOURS, View, angle_between

HALF_WINDOW, WIDENING = 22.5, 2.5  # degrees to each side
KINDS = len(BEHAVIOURS) + 1  # The last is for a behaviour or a side that is not known.
MIRRORED_KIND = np.array([0, 2, 1, 3])


@dataclass(frozen=True)
class Portrait:
    animal: str
    cutout: Cutout
    view: View


class Drawn(NamedTuple):
    """One identity's pictures. A mirrored animal is another identity."""

    portraits: Array
    mirrored: bool


def kind_of(view: View) -> int:
    name = f"{view.behaviour}_{view.side}" if view.side else view.behaviour
    return BEHAVIOURS.index(name) if name in BEHAVIOURS else len(BEHAVIOURS)


class Groups:
    def __init__(self, portraits: list[Portrait], each: int) -> None:
        """A group holds `each` pictures of every identity in it."""
        animals = np.unique([portrait.animal for portrait in portraits], return_inverse=True)[1]
        kinds = np.array([kind_of(portrait.view) for portrait in portraits])
        orientations = np.array([portrait.view.orientation for portrait in portraits], float)
        # The second half of each array is the first in a mirror.
        self._kinds = np.concatenate([kinds, MIRRORED_KIND[kinds]])
        self._orientations = np.concatenate([orientations, 180 - orientations])
        identities = np.concatenate([animals, animals + animals.max() + 1])
        self._rows = np.split(np.argsort(identities, kind="stable"), np.bincount(identities).cumsum()[:-1])
        self._counts = np.array([np.bincount(self._kinds[rows], minlength=KINDS) for rows in self._rows])
        self._each, self._originals = each, len(portraits)
        self.available: Array = (self._counts >= each).sum(0) >= 2  # the kinds that a group can be of

    def alike(self, size: int, chances: Array, rng: np.random.Generator) -> list[Drawn]:
        """Of one kind, drawn by `chances`, and one orientation, widened until every identity has enough."""
        if not self.available.any():
            return self.anyhow(size, rng)
        kind = rng.choice(KINDS, p=chances * self.available / (chances @ self.available))
        orientation, able = rng.uniform(0, 360), np.flatnonzero(self._counts[:, kind] >= self._each)
        pools = [self._rows[n][self._kinds[self._rows[n]] == kind] for n in rng.permutation(able)[:size]]
        apart = [np.nan_to_num(angle_between(self._orientations[pool], orientation)) for pool in pools]
        needed = max(np.sort(angles)[self._each - 1] for angles in apart)
        window = HALF_WINDOW + WIDENING * np.ceil(max(0, needed - HALF_WINDOW) / WIDENING)
        return [self._draw(pool[angles <= window], rng) for pool, angles in zip(pools, apart, strict=True)]

    def anyhow(self, size: int, rng: np.random.Generator) -> list[Drawn]:
        return [self._draw(self._rows[n], rng) for n in rng.permutation(len(self._rows))[:size]]

    def _draw(self, pool: Array, rng: np.random.Generator) -> Drawn:
        rows = rng.choice(pool, self._each, replace=len(pool) < self._each)
        return Drawn(rows % self._originals, bool(rows[0] >= self._originals))


def behaviour_chances(accuracies: Array) -> Array:
    """In proportion to the errors, but none below half of an even share."""
    errors, floor = (1 - accuracies).clip(1e-9), 0.5 / len(accuracies)
    low = np.zeros(len(errors), bool)
    while True:
        chances: Array = np.where(low, floor, errors / errors[~low].sum() * (1 - floor * low.sum()))
        if not (chances < floor).any():
            return chances
        low |= chances < floor

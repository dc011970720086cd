"""When a cow lies, over many days: in bouts, more at night, never at milking, and about as long each day."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from herdmark.arrays import Mask

DAY = 1440  # minutes
BY_HOUR = np.array([8, 8, 9, 8, 7, 0, 1, 2, 4, 5, 6, 5, 4, 5, 4, 3, 0, 1, 2, 4, 6, 7, 7, 8]) / 10
BOUT = 45  # minutes for which her inclination lasts
DAILY_DEVIATION_H = 0.5


@dataclass(frozen=True)
class Routine:
    lying_h: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        return cls(float(np.clip(rng.normal(11, 1.5), 7, 14)))

    def day(self, rng: np.random.Generator, extra_h: float = 0) -> Mask:
        """Whether she lies in each minute from midnight."""
        minutes, knots = np.arange(DAY), np.arange(-BOUT, DAY + BOUT, BOUT) + rng.uniform(0, BOUT)
        keenness = np.interp(minutes, knots, rng.normal(0, 0.35, len(knots))) + BY_HOUR[minutes // 60]
        keenness[BY_HOUR[minutes // 60] == 0] = -np.inf
        hours = self.lying_h + extra_h + rng.normal(0, DAILY_DEVIATION_H)
        lying: Mask = keenness > np.sort(keenness)[-round(60 * hours)]
        return lying

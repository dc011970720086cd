"""An animal's last 24 hours, against the same hours of her own two weeks before."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from herdmark.arrays import Array
from herdmark.herd.timeline import HOUR_S, Timeline

DAYS = 15
FEWEST_DAYS, FEWEST_HOURS = 7, 8.0  # of baseline; and in which a day's posture must be known
LEAST_CHANGE_H, DEVIATIONS = 2.0, 3.0
DOUBT = 0.4  # She may have made up for it while unseen: so many hours more are asked for each extra one.
MISSING_H = 12


@dataclass(frozen=True)
class Habit:
    """Hours, as days × 24. The last day is the one that is judged."""

    known: Array
    lying: Array
    hours_unseen: int
    camera: str | None  # that sees her most

    @classmethod
    def of(cls, timeline: Timeline) -> Self:
        lying, standing, seen = (
            np.count_nonzero(each.reshape(DAYS, 24, HOUR_S), axis=2) / HOUR_S
            for each in (timeline.lying, timeline.standing, timeline.seen)
        )
        camera = max(timeline.cameras, key=lambda name: timeline.cameras[name].sum(), default=None)
        return cls(lying + standing, lying, seen.size - 1 - int(np.flatnonzero(seen).max(initial=-1)), camera)

    @property
    def baseline(self) -> Array:
        return np.flatnonzero(self.known[:-1].sum(1) >= FEWEST_HOURS)

    @property
    def has_baseline(self) -> bool:
        return len(self.baseline) >= FEWEST_DAYS

    def change_h(self) -> tuple[float, bool] | None:
        """How much longer she lay, and whether that is a departure. None if not enough was seen."""
        if not self.has_baseline:
            return None
        known, lying = self.known[self.baseline], self.lying[self.baseline]
        compared = self.known[-1] * (known.sum(0) >= 1)
        if compared.sum() < FEWEST_HOURS:
            return None
        usual = lying.sum(0) / known.sum(0).clip(1e-9)
        # Every day is weighed by what was seen of the last, so that they vary as much as it may.
        departures = (self.lying / self.known.clip(1e-9) - usual) * (self.known > 0) @ compared
        bar = max(LEAST_CHANGE_H, DEVIATIONS * departures[self.baseline].std(ddof=1))
        bar += DOUBT * max(0, known.sum(1).mean() - compared.sum())
        return float(departures[-1]), bool(abs(departures[-1]) > bar)

"""Whose picture the models see next, and how many they are given at once."""

import time
from collections.abc import Iterable
from weakref import WeakKeyDictionary

from herdmark_services.ingest.lines import Line

BACKLOG_TURN = 5  # Every fifth, so that a backlog is worked off even when the live cameras could take it all.
FEWEST, MOST = 2, 64
QUICK_S, SLOW_S = 2.0, 5.0


class Turns:
    """Cameras take turns, so one that sends more gets no more when the models are short."""

    def __init__(self) -> None:
        self.window = FEWEST
        self._turn = 0
        self._last_turn: WeakKeyDictionary[Line, int] = WeakKeyDictionary()

    def next(self, lines: Iterable[Line], in_flight: int) -> Line | None:
        if in_flight >= self.window or not (waiting := list(lines)):
            return None
        for line in waiting:
            self._last_turn.setdefault(line, self._turn)
        self._turn += 1
        live_first = self._turn % BACKLOG_TURN != 0
        line = min(waiting, key=lambda it: (it.is_live != live_first, self._last_turn[it]))
        self._last_turn[line] = self._turn
        return line

    def answered(self, seconds: float, in_flight: int) -> None:
        """Asks for more while answers come quickly. That also makes Serve add replicas."""
        if seconds > SLOW_S:
            self.window = max(FEWEST, self.window - 1)
        elif seconds < QUICK_S and in_flight >= self.window:
            self.window = min(MOST, self.window + 1)


class TeacherBudget:
    """A farm may keep the teacher busy for a share of the time. Past 1, that is several pictures at once."""

    def __init__(self, share: float) -> None:
        self._share, self._free_at = share, dict[str, float]()

    def allows(self, farm: str, in_flight: int) -> bool:
        return in_flight < self._share and time.monotonic() >= self._free_at.get(farm, 0)

    def spend(self, farm: str, began: float, ended: float) -> None:
        self._free_at[farm] = max(self._free_at.get(farm, 0), began) + (ended - began) / self._share


class Pace:
    """Tells an overload, in which cameras are sampled down, from an outage, which drops nothing."""

    def __init__(self, patience_s: float) -> None:
        self._patience_s = patience_s
        self._working_since = self._last = 0.0
        self._failed_at: dict[str, float] = {}

    def stored(self, now: float) -> None:
        if now - self._last > self._patience_s:
            self._working_since = now
        self._last = now

    def failed(self, farm: str, now: float) -> None:
        self._failed_at[farm] = now

    def failed_since(self, farm: str, since: float) -> bool:
        return self._failed_at.get(farm, 0) > since

    def worked_through(self, farm: str, appended: float, now: float) -> bool:
        """Whether pictures were being stored while a frame waited, and none of its farm's failed."""
        is_working = self._working_since <= appended and now - self._last <= self._patience_s
        return is_working and not self.failed_since(farm, appended)

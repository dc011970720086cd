"""A camera that is watched for ever. Each second of it is covered by a frame or by a gap."""

import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import datetime
from itertools import count
from typing import Generic, Literal, TypeVar

from herdmark.errors import HerdmarkError
from herdmark.frames.frame import Moment
from herdmark_services.common.messages import Gap
from herdmark_services.common.service import Service
from herdmark_services.common.settings import DAY_S
from herdmark_services.edge.clock import Clock
from herdmark_services.edge.feed import Feed, Run
from herdmark_services.edge.spool import Spool

SILENT_S = 5.0
LONGEST_BACKOFF_S = 30.0

Cause = Literal["off", "silent", "frozen"]
Taken = TypeVar("Taken")


class Watch(ABC, Generic[Taken]):
    """Times here are ticks of the monotonic clock."""

    def __init__(self, feed: Feed, spool: Spool, clock: Clock, service: Service) -> None:
        self._feed, self._camera, self._spool, self._clock = feed, feed.camera, spool, clock
        self._service, self._mark = service, f"covered {feed.camera.name}"
        self._run: Run | None = None
        self._began, self._sequences = 0.0, count()
        self._covered = self._heard = self._due = time.monotonic()
        self._gap: tuple[str, Cause] | None = None

    @abstractmethod
    def frames(self) -> Iterator[Taken]:
        """From a new connection. After any HerdmarkError, another is made."""

    @abstractmethod
    def take(self, frame: Taken, now: float) -> bool:
        """Returns whether the frame was sampled."""

    def watch(self) -> None:
        self._covered = self._heard = time.monotonic()
        if covered := self._spool.mark(self._mark):
            self._add_gap(uuid.uuid4().hex, "off", datetime.fromisoformat(covered), self._covered)
        backoff_s, task = 1.0, f"camera {self._camera.name}"
        while not self._service.stopping.is_set():
            trouble = "the stream ended"
            try:
                for frame in self.frames():
                    if self._service.stopping.is_set():
                        return
                    if self.take(frame, time.monotonic()):
                        backoff_s = 1.0
                        self._service.report(task, None)
            except HerdmarkError as error:
                trouble = str(error)
            self._service.report(task, trouble)
            self._tell_gap("silent", time.monotonic())
            self._service.stopping.wait(backoff_s)
            backoff_s = min(2 * backoff_s, LONGEST_BACKOFF_S)

    def _hear(self, now: float) -> None:
        if now - self._heard > SILENT_S and not self._gap:
            self._tell_gap("silent", now)
        self._heard = now

    def _end_gap(self, now: float) -> None:
        self._tell_gap("silent", now)
        self._gap, self._covered = None, now
        self._feed.forget()

    def _sampled(self, now: float) -> tuple[Run, Moment, tuple[str, str]]:
        """Where a frame of this tick belongs, and the mark to save with it."""
        era, run = self._clock.era, self._run
        if run is None or run.era != era.id or now - self._began > DAY_S:
            run = Run(uuid.uuid4().hex, "live", self._camera.name, era.time_at(now), era.id)
            self._run, self._began, self._sequences = run, now, count()
        until = max(now + 1 / self._feed.fps, self._covered)
        moment, self._covered = self._moment(now, until), until
        return run, moment, self._covered_mark(until)

    def _wait_from(self, now: float) -> None:
        # From when it was due, so that waiting for the camera's next frame does not lower the rate.
        self._due = max(self._due, now - 0.5 / self._feed.fps) + self._feed.interval_s

    def _moment(self, at: float, until: float) -> Moment:
        return Moment(next(self._sequences), round(at - self._began, 3), round(until - self._covered, 3))

    def _covered_mark(self, until: float) -> tuple[str, str]:
        return self._mark, self._clock.era.time_at(until).isoformat()

    def _tell_gap(self, cause: Cause, now: float) -> None:
        """Begins a gap, or widens the one that is open."""
        key, cause = self._gap = self._gap or (uuid.uuid4().hex, cause)
        self._add_gap(key, cause, self._clock.era.time_at(min(self._covered, now)), now)

    def _add_gap(self, key: str, cause: Cause, start: datetime, now: float) -> None:
        era = self._clock.era
        gap = Gap(camera=self._camera.name, key=key, cause=cause, start=start, end=era.time_at(now))
        self._spool.add(gap, self._spool.epoch, era.id, mark=self._covered_mark(now))

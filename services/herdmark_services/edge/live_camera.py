"""A camera that is watched for ever. Each second of it is covered by a frame or by a gap."""

import sys
import time
import uuid
from collections.abc import Iterator
from datetime import datetime
from itertools import count
from typing import Literal

import av

from herdmark.errors import HerdmarkError
from herdmark.frames.frame import Moment
from herdmark.frames.video import MAX_PIXELS
from herdmark_services.common.edge_file import Camera
from herdmark_services.common.messages import Gap
from herdmark_services.common.service import Service
from herdmark_services.common.settings import DAY_S
from herdmark_services.edge.clock import Clock
from herdmark_services.edge.feed import Feed, Run, Shot
from herdmark_services.edge.grain import Grain
from herdmark_services.edge.spool import Spool

SILENT_S = 5.0
LONGEST_BACKOFF_S = 30.0
FROZEN_LEVELS = 2  # Encoding the same picture again moves no cell of the thumbnail by more.
RTSP = {"rtsp_transport": "tcp", "allowed_media_types": "video", "analyzeduration": "500000"}
USB = "avfoundation" if sys.platform == "darwin" else "v4l2"

Cause = Literal["off", "silent", "frozen"]


class LiveCamera:
    """Times here are ticks of the monotonic clock."""

    def __init__(self, feed: Feed, spool: Spool, clock: Clock, service: Service) -> None:
        self._feed, self._camera, self._spool, self._clock = feed, feed.camera, spool, clock
        self._service, self._mark = service, f"covered {feed.camera.name}"
        self._run: Run | None = None
        self._began, self._sequences = 0.0, count()
        self._covered = self._heard = self._due = time.monotonic()
        self._still: tuple[Shot, float] | None = None  # what has not stirred, and since when
        self._grain, self._holding = Grain(), False
        self._gap: tuple[str, Cause] | None = None

    def watch(self) -> None:
        self._covered = self._heard = time.monotonic()
        if covered := self._spool.mark(self._mark):
            self._add_gap(uuid.uuid4().hex, "off", datetime.fromisoformat(covered), self._covered)
        backoff_s, task = 1.0, f"camera {self._camera.name}"
        while not self._service.stopping.is_set():
            trouble = "the stream ended"
            try:
                for frame in _frames(self._camera):
                    if self._service.stopping.is_set():
                        return
                    if self.take(frame, time.monotonic()):
                        backoff_s = 1.0
                        self._service.report(task, None)
            except FrozenError:
                trouble = "the picture is frozen"
            except av.FFmpegError as error:  # Its whole message holds the address, and so the password.
                trouble = str(error.strerror)
            except HerdmarkError as error:
                trouble = str(error)
            self._service.report(task, trouble)
            self._tell_gap("silent", time.monotonic())
            self._service.stopping.wait(backoff_s)
            backoff_s = min(2 * backoff_s, LONGEST_BACKOFF_S)

    def take(self, frame: av.VideoFrame, now: float) -> bool:
        """Returns whether the frame was sent. A frozen one is an error: connecting anew may cure it."""
        if now - self._heard > SILENT_S and not self._gap:
            self._tell_gap("silent", now)
        self._heard = now
        self._grain.watch(frame)
        if now < self._due:
            return False
        shot = self._feed.shoot(frame.to_ndarray(format="rgb24"))
        if self._still and not shot.differs(self._still[0], FROZEN_LEVELS) and not self._grain.is_alive:
            # Whether this time was seen shows only later: if anything stirs, it was.
            self._holding, self._due = True, now + 1 / self._camera.fps
            if now - self._still[1] > self._camera.frozen_after_s:
                self._tell_gap("frozen", now)
                raise FrozenError
            return False
        self._still = (shot, now)
        if self._gap:
            self._tell_gap("silent", now)
            self._gap, self._covered = None, now
            self._feed.forget()
        elif self._holding and now > self._covered:
            self._feed.prolong(self._moment(self._covered, now), self._covered_mark(now))
            self._covered = now
        self._holding = False
        self._send(shot, now)
        return True

    def _send(self, shot: Shot, now: float) -> None:
        era, run = self._clock.era, self._run
        if run is None or run.era != era.id or now - self._began > DAY_S:
            run = Run(uuid.uuid4().hex, "live", self._camera.name, era.time_at(now), era.id)
            self._run, self._began, self._sequences = run, now, count()
        until = max(now + 1 / self._camera.fps, self._covered)
        self._feed.send(run, self._moment(now, until), shot, self._covered_mark(until))
        # From when it was due, so that waiting for the camera's next frame does not lower the rate.
        self._covered, self._due = until, max(self._due, now - 0.5 / self._camera.fps) + self._feed.interval_s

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


class FrozenError(Exception):
    pass


def _frames(camera: Camera) -> Iterator[av.VideoFrame]:
    if camera.kind == "rtsp":
        address, kind, options = camera.address, "rtsp", RTSP
    else:
        address, kind, options = camera.source.removeprefix("usb:"), USB, {}
    with av.open(
        address,
        format=kind,
        container_options=options,
        timeout=(2 * SILENT_S, SILENT_S),
        metadata_errors="replace",
    ) as container:
        if not container.streams.video:
            raise HerdmarkError("it sends no video")
        for packet in container.demux(container.streams.video[0]):
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                continue
            for frame in frames:
                if frame.width * frame.height > MAX_PIXELS:
                    raise HerdmarkError(f"{frame.width}×{frame.height} is past the limit of 8K video")
                if not frame.is_corrupt:
                    yield frame

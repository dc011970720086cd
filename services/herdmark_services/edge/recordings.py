"""Files of video or depth, as a camera. Each is sent once, and one that was interrupted is carried on."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from itertools import chain, pairwise
from pathlib import Path

from pydantic import BaseModel

from herdmark.errors import HerdmarkError
from herdmark.frames.files import RECORDINGS, VIDEOS, digest_of, expanded, printable
from herdmark.frames.realsense import EVERY_FRAME, Recording
from herdmark.frames.video import Video
from herdmark.names import MAX_LENGTH
from herdmark_services.common.service import Service, log
from herdmark_services.edge.clock import Clock
from herdmark_services.edge.feed import Feed, Run
from herdmark_services.edge.spool import Spool

READ_AHEAD = 20_000_000  # bytes. The file itself is the safest place for the rest.


class Progress(BaseModel):
    started_at: datetime | None
    sequence: int = -1
    done: bool = False


class Recordings:
    def __init__(self, feed: Feed, spool: Spool, clock: Clock, service: Service) -> None:
        self._feed, self._camera, self._spool, self._clock = feed, feed.camera, spool, clock
        self._service, self._stopping = service, service.stopping
        self.faults: list[Exception] = []

    def watch(self) -> None:
        """A bad file is passed over, so that it holds up no other file or camera."""
        source = self._camera.source
        with self._noting_faults(source):
            paths = list(expanded([Path(source)], VIDEOS | RECORDINGS))
            if self._camera.start and len(paths) > 1:
                raise HerdmarkError(f"{source}: one time cannot be the start of {len(paths)} files")
            for path in paths:
                with self._noting_faults(printable(path)):
                    video = Recording(path) if path.suffix.lower() in RECORDINGS else Video(path)
                    self._send(video)
                    if self._stopping.is_set():
                        return
                    log.info("read", camera=self._camera.name, file=printable(path.name), damage=video.damage)

    @contextmanager
    def _noting_faults(self, source: str) -> Iterator[None]:
        try:
            yield
        except (HerdmarkError, OSError) as error:
            self.faults.append(error)
            self._service.report(f"file {source}", str(error))

    def _send(self, video: Video | Recording) -> None:
        camera, feed, content = self._camera, self._feed, digest_of(video.path)
        if feed.mask:
            feed.mask.require_fit(video.path, video.shape)
        fps = camera.fps or (EVERY_FRAME if isinstance(video, Recording) else 1.0)
        settings = f"edge fps={fps:g} mask={feed.mask.digest if feed.mask else 'none'}"
        mark = f"file {content} {settings} {camera.name}"
        started_at = camera.start or (
            self._clock.era.time_at(time.monotonic()) if camera.replay else video.started_at
        )
        saved = self._spool.mark(mark)
        progress = Progress.model_validate_json(saved) if saved else Progress(started_at=started_at)
        if progress.done:
            return
        source = "".join(c if c.isprintable() else "?" for c in printable(video.path.name))[-MAX_LENGTH:]
        run, due_s, owed_s = Run(content, settings, source, progress.started_at), 0.0, 0.0
        for frame, following in pairwise(chain(video.frames(fps), [None])):
            if frame is None or frame.moment.sequence <= progress.sequence:
                continue
            owed_s += frame.moment.duration_s
            if following and frame.moment.offset_s < due_s:
                continue
            if not self._wait_for_turn(run, frame.moment.offset_s):
                return
            progress.sequence, progress.done = frame.moment.sequence, following is None
            moment = replace(frame.moment, duration_s=round(owed_s, 3))
            saving = (mark, progress.model_dump_json())
            if frame.depth:
                feed.send_depth(frame.depth, run, moment, saving, progress.done)
            else:
                feed.send(run, moment, feed.shoot(frame.picture), saving, progress.done)
            is_slowed = feed.interval_s > 1 / feed.fps
            due_s, owed_s = frame.moment.offset_s + feed.interval_s * is_slowed, 0.0

    def _wait_for_turn(self, run: Run, offset_s: float) -> bool:
        """False if the box is stopping."""
        if self._camera.replay and run.started_at:
            self._stopping.wait(self._clock.era.tick_at(run.started_at) + offset_s - time.monotonic())
        else:
            while self._spool.size > min(READ_AHEAD, self._spool.limit / 2) and not self._stopping.wait(0.2):
                pass
        return not self._stopping.is_set()

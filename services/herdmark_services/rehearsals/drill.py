"""Kills each part in turn while a simulated camera streams, and counts what became of its frames.

The camera is a video played from a fixed start, so what it has produced by any moment follows from the clock,
and is not the edge's word.
"""

import signal
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import numpy as np
from pydantic import BaseModel
from sqlalchemy import func, select

from herdmark.errors import HerdmarkError, UnavailableError
from herdmark.herd import galleries
from herdmark.sim.clip import Clip, herd_of
from herdmark.stores.tables import Event, FrameRow, SightingRow, Stream, Track
from herdmark_services.common.edge_file import Camera
from herdmark_services.local.stack import Stack
from herdmark_services.rehearsals.farms import Box, add_farm, announced, record_to_and_fro
from herdmark_services.rehearsals.link import Link

SCENARIOS = ("link", "edge", "kafka", "ingest", "serve-replica", "redis", "minio", "postgres")
FPS = 1
DOWN_S = 6
GIVE_UP_S = 120


class Scenario(BaseModel):
    name: str
    frames_sent: int
    frames_lost: int  # never looked at, or with a sighting that was never announced
    frames_duplicated: int
    recovered_s: float | None  # from the restart until all was well and every frame so far was stored

    @property
    def passed(self) -> bool:
        return not self.frames_lost and not self.frames_duplicated and self.recovered_s is not None


class Report(BaseModel):
    scenarios: list[Scenario]


def drill(stack: Stack, link: Link, names: Sequence[str], tell: Callable[[str], None]) -> Report:
    run = _Drill(stack, link, seconds=(len(names) + 1) * (GIVE_UP_S + 2 * DOWN_S))
    spans: list[tuple[str, range, float | None]] = []
    with run.box.running():
        if run.recovery() is None:
            raise HerdmarkError("the drill's frames do not arrive even with nothing broken")
        for name in names:
            tell(f"Killing {name}.")
            first = spans[-1][1].stop if spans else 0
            with run.broken(name):
                time.sleep(DOWN_S)
            recovered_s = run.recovery()
            spans.append((name, range(first, run.produced), recovered_s))
        run.recovery()
    stored, unannounced = run.stored(), run.unannounced()
    return Report(
        scenarios=[
            Scenario(
                name=name,
                frames_sent=len(frames),
                frames_lost=sum(not stored[frame] or frame in unannounced for frame in frames),
                frames_duplicated=sum(stored[frame] > 1 for frame in frames),
                recovered_s=recovered_s,
            )
            for name, frames, recovered_s in spans
        ]
    )


class _Drill:
    def __init__(self, stack: Stack, link: Link, seconds: int) -> None:
        self._stack, self._link, video = stack, link, stack.settings.home / "drill.mp4"
        clip = Clip(herd_of(list("abc"), np.random.default_rng(0)), 12, seed=1, fps=FPS, width=480)
        record_to_and_fro(clip, video, seconds)
        self._farm, self._edge = add_farm(stack.settings, "drill", stand_in=True)
        self._start = datetime.now(UTC)
        self._edge.cameras = [Camera(name="pen", source=str(video), fps=FPS, replay=True, start=self._start)]
        self.box = Box(stack.settings, self._edge)

    @property
    def produced(self) -> int:
        return int((datetime.now(UTC) - self._start).total_seconds() * FPS) + 1

    @contextmanager
    def broken(self, name: str) -> Iterator[None]:
        if name == "link":
            self._link.cut()
            yield
            self._link.mend()
        elif name == "edge":
            self.box.daemon.stop(signal.SIGKILL)
            yield
            self.box.start()
        elif name == "serve-replica":  # Serve itself starts another.
            head = self._stack.daemon("serve").process()
            family = head.children(recursive=True) if head else []
            [replica, *_] = (process for process in family if ":Segment" in " ".join(process.cmdline()))
            replica.kill()
            yield
        else:
            self._stack.daemon(name).stop(signal.SIGKILL)
            yield
            self._stack.start(name)

    def recovery(self) -> float | None:
        """Waits for a frame that is yet to be filmed, and all before it."""
        began, awaited = time.monotonic(), range(self.produced + 1)
        while time.monotonic() - began < GIVE_UP_S:
            with suppress(UnavailableError):
                if self.stored().keys() >= set(awaited) and self._is_well():
                    return round(time.monotonic() - began, 1)
            time.sleep(0.5)
        return None

    def stored(self) -> Counter[int]:
        with self._farm.reading() as books:
            frames = select(FrameRow.sequence).join(Stream).where(Stream.farm_id == self._farm.id)
            return Counter(books.session.scalars(frames.where(FrameRow.kind != "skipped")))

    def unannounced(self) -> set[int]:
        with self._farm.reading() as books:
            sightings = (
                select(Stream.id, FrameRow.sequence, Track.number)
                .select_from(SightingRow)
                .join(FrameRow)
                .join(Track, Track.id == SightingRow.track_id)
            )
            rows = books.session.execute(
                sightings.join(Stream, Stream.id == FrameRow.stream_id).where(Stream.farm_id == self._farm.id)
            ).all()
        heard = {(event.stream, event.frame, event.track) for event in announced(self._edge).values()}
        return {row.sequence for row in rows if tuple(row) not in heard}

    def _is_well(self) -> bool:
        """Which takes a gallery version that is published, and so Redis and the object store."""
        with self._farm.writing() as books:
            galleries.seal(books, "drill")
            version = galleries.current(books)
            announcing = books.session.scalar(
                select(func.count()).select_from(Event).filter_by(farm_id=self._farm.id)
            )
        published = self._farm.shelves["coat"].current()
        return bool(
            version
            and published
            and published.number == version.number
            and not announcing
            and self._farm.objects.get(version.manifest)
        )

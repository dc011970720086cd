"""One camera's sampled pictures, turned into messages."""

from dataclasses import dataclass
from datetime import datetime
from itertools import count
from typing import Any

import numpy as np
from PIL import Image
from prometheus_client import Counter, Gauge

from herdmark.arrays import Array, Picture
from herdmark.frames.depth import Depth
from herdmark.frames.frame import Moment
from herdmark.frames.pen_mask import Blind, DrawnMask, PenMask
from herdmark_services.common.edge_file import Camera
from herdmark_services.common.messages import Frame, Order
from herdmark_services.edge.budget import Budget, Encoder
from herdmark_services.edge.spool import Spool
from herdmark_services.edge.visits import Visits

CHANGED_LEVELS, CHANGED_CELLS = 8, 3  # of the thumbnail
DEPTH_FPS = 5.0  # A pig is under the camera for a second or two.
REFRESH_S = 30.0  # A picture is sent this often, however still the pen.
FRAMES = Counter("herdmark_edge_frames", "Frames sampled", ["camera", "kind"])
LAST_FRAME = Gauge("herdmark_edge_last_frame_timestamp_seconds", "When a frame was last sampled", ["camera"])
QUALITY = Gauge("herdmark_edge_jpeg_quality", "As the uplink budget allows", ["camera"])
RATE = Gauge("herdmark_edge_pictures_per_second", "As the uplink budget allows", ["camera"])


@dataclass(frozen=True)
class Run:
    """What the frames of one stream share."""

    stream: str
    settings: str
    source: str
    started_at: datetime | None
    era: str | None = None


@dataclass(frozen=True)
class Shot:
    """A picture with the mask on it."""

    image: Image.Image
    thumbnail: Array

    def differs(self, other: "Shot", levels: int) -> int:
        """In how many cells."""
        if self.image.size != other.image.size:
            return self.thumbnail.size
        return int((np.abs(self.thumbnail - other.thumbnail) > levels).sum())


@dataclass(frozen=True)
class _Sent:
    run: Run
    moment: Moment
    shot: Shot
    epoch: str | None


class Feed:
    def __init__(self, camera: Camera, spool: Spool, budget: Budget | None) -> None:
        """With no budget it is a recording: never live, never thinned."""
        self.camera, self._spool, self._is_live = camera, spool, budget is not None
        self.mask = PenMask(camera.mask) if camera.mask else None
        self._budget, self._pictures, self._visits = budget, count(1), Visits()
        self._sent: _Sent | None = None
        self.obey(Order(camera=camera.name, revision=0, mask=None, fps=None))

    def obey(self, order: Order) -> None:
        self.fps = order.fps or self.camera.fps or (DEPTH_FPS if self.camera.kind == "realsense" else 1.0)
        self.interval_s = 1 / self.fps  # until the next sample
        self._encoder = Encoder(self.fps, self._budget)
        drawn = DrawnMask(order.mask) if order.mask else None
        self._blinds: list[Blind] = [blind for blind in (self.mask, drawn) if blind]

    def shoot(self, picture: Picture) -> Shot:
        for blind in self._fitting(picture):
            picture = blind.apply(picture)
        image = Image.fromarray(picture)
        return Shot(image, np.array(image.convert("L").resize((160, 90), Image.Resampling.BOX), np.int16))

    def _fitting(self, frame: Array) -> list[Blind]:
        if self.mask:
            self.mask.require_fit(self.camera.name, (frame.shape[0], frame.shape[1]))
        return self._blinds

    def forget(self) -> None:
        """The next message holds a picture."""
        self._sent = None

    def send(self, run: Run, moment: Moment, shot: Shot, mark: tuple[str, str], last: bool = False) -> None:
        sent, epoch = self._sent, self._spool.epoch if self._is_live else None
        if (
            sent
            and (sent.run, sent.epoch) == (run, epoch)  # so that it goes the way that its picture went
            and moment.offset_s - sent.moment.offset_s < REFRESH_S
            and shot.differs(sent.shot, CHANGED_LEVELS) < CHANGED_CELLS
        ):
            self.prolong(moment, mark, last)
            return
        sent = _Sent(run, moment, shot, epoch)
        self._spool.add(
            self._frame(run, moment, last, shot.image.width, jpeg=self._encoder.encode(shot.image)),
            epoch,
            run.era,
            self._rank(),
            mark,
        )
        self._sent, self.interval_s = sent, self._encoder.interval_s
        self._count("picture")

    def send_depth(
        self, depth: Depth, run: Run, moment: Moment, mark: tuple[str, str], last: bool = False
    ) -> None:
        for blind in self._fitting(depth.metres):
            depth = blind.apply_to_depth(depth)
        if picture := self._visits.picture_of(depth, moment.offset_s, last):
            frame = self._frame(run, moment, last, depth.metres.shape[1], depth=picture)
            self._spool.add(frame, self._spool.epoch if self._is_live else None, run.era, self._rank(), mark)
        self.interval_s = 1 / (min(self.fps, 1) if self._is_live and self._visits.lingers else self.fps)
        self._count("picture" if picture and picture.png else "empty")

    def prolong(self, moment: Moment, mark: tuple[str, str], last: bool = False) -> None:
        """Says that the last picture still holds."""
        sent = self._sent
        assert sent, "a picture comes first"
        frame = self._frame(sent.run, moment, last, sent.shot.image.width, since=sent.moment.sequence)
        self._spool.add(frame, sent.epoch, sent.run.era, mark=mark)
        self.interval_s = 1 / self.fps
        self._count("unchanged")

    def _rank(self) -> int | None:
        """Ranked 0 1 0 2 0 1 0 3 …, the pictures that outlast any thinning are evenly spaced."""
        number = next(self._pictures)
        return (number & -number).bit_length() - 1 if self._is_live else None

    def _frame(self, run: Run, moment: Moment, last: bool, width: int, **content: Any) -> Frame:
        return Frame(
            camera=self.camera.name,
            stream=run.stream,
            settings=run.settings,
            source=run.source,
            started_at=run.started_at,
            width=width,
            last=last,
            **vars(moment),
            **content,
        )

    def _count(self, kind: str) -> None:
        name = self.camera.name
        FRAMES.labels(name, kind).inc()
        LAST_FRAME.labels(name).set_to_current_time()
        QUALITY.labels(name).set(self._encoder.quality)
        RATE.labels(name).set(1 / self._encoder.interval_s)

"""A video camera, on the network or on the box's USB port."""

import sys
from collections.abc import Iterator

import av

from herdmark.errors import HerdmarkError
from herdmark.frames.video import MAX_PIXELS
from herdmark_services.common.edge_file import Camera
from herdmark_services.common.service import Service
from herdmark_services.edge.clock import Clock
from herdmark_services.edge.feed import Feed, Shot
from herdmark_services.edge.grain import Grain
from herdmark_services.edge.spool import Spool
from herdmark_services.edge.watch import SILENT_S, Watch

FROZEN_LEVELS = 2  # Encoding the same picture again moves no cell of the thumbnail by more.
RTSP = {"rtsp_transport": "tcp", "allowed_media_types": "video", "analyzeduration": "500000"}
USB = "avfoundation" if sys.platform == "darwin" else "v4l2"


class LiveCamera(Watch[av.VideoFrame]):
    def __init__(self, feed: Feed, spool: Spool, clock: Clock, service: Service) -> None:
        super().__init__(feed, spool, clock, service)
        self._still: tuple[Shot, float] | None = None  # what has not stirred, and since when
        self._grain, self._holding = Grain(), False

    def frames(self) -> Iterator[av.VideoFrame]:
        return frames_of(self._camera)

    def take(self, frame: av.VideoFrame, now: float) -> bool:
        """A frozen frame is an error: connecting anew may cure it."""
        self._hear(now)
        self._grain.watch(frame)
        if now < self._due:
            return False
        shot = self._feed.shoot(frame.to_ndarray(format="rgb24"))
        if self._still and not shot.differs(self._still[0], FROZEN_LEVELS) and not self._grain.is_alive:
            # Whether this time was seen shows only later: if anything stirs, it was.
            self._holding, self._due = True, now + 1 / self._feed.fps
            if now - self._still[1] > self._camera.frozen_after_s:
                self._tell_gap("frozen", now)
                raise FrozenError("the picture is frozen")
            return False
        self._still = (shot, now)
        if self._gap:
            self._end_gap(now)
        elif self._holding and now > self._covered:
            self._feed.prolong(self._moment(self._covered, now), self._covered_mark(now))
            self._covered = now
        self._holding = False
        run, moment, mark = self._sampled(now)
        self._feed.send(run, moment, shot, mark)
        self._wait_from(now)
        return True


class FrozenError(HerdmarkError):
    pass


def frames_of(camera: Camera) -> Iterator[av.VideoFrame]:
    try:
        yield from _frames(camera)
    except av.FFmpegError as error:  # Its whole message holds the address, and so the password.
        raise HerdmarkError(str(error.strerror)) from None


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

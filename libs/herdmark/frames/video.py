"""Video as recorders and phones write it, read as a stream."""

import math
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from herdmark.errors import HerdmarkError
from herdmark.frames.files import require_content
from herdmark.frames.frame import LONGEST_FRAME_S, Frame, Moment

MAX_PIXELS = 8192 * 4320
# Playlists are left out: under any file name, they make FFmpeg open other files and addresses.
CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,asf,dhav,h264,hevc"


class Video:
    def __init__(self, path: Path) -> None:
        require_content(path)
        self.path = path
        self.damage: str | None = None  # known once the frames have been read
        with self._open() as container:
            stream = container.streams.video[0]
            if stream.width * stream.height > MAX_PIXELS:
                raise HerdmarkError(f"{path}: {stream.width}×{stream.height} is past the limit of 8K video")
            self.duration_s = _stated_duration(container)
            self.started_at = _recorded_at(container.metadata)
            first = next(self._decoded(container), None)
        if first is None:
            raise HerdmarkError(f"{path}: the video is damaged or cut short, and no frame of it can be read")
        self._size = (first.width, first.height)
        self._turns = round(first.rotation / 90) % 4
        self.shape = (first.width, first.height) if self._turns % 2 else (first.height, first.width)

    def frames(self, fps: float) -> Iterator[Frame]:
        """The first frame of each 1/`fps` seconds, upright."""
        held: tuple[int, float, av.VideoFrame] | None = None
        seen_s, slot = 0.0, -1
        for sequence, offset, shown_s, frame in self._timed():
            if math.floor(offset * fps + 1e-3) > slot:
                if held:
                    yield self._frame(*held, seen_s)
                held, seen_s, slot = (sequence, offset, frame), 0.0, math.floor(offset * fps + 1e-3)
            seen_s += shown_s
        if held:
            yield self._frame(*held, seen_s)

    def _frame(self, sequence: int, offset: float, frame: av.VideoFrame, seen_s: float) -> Frame:
        width, height = self._size  # Recorders may change size midway.
        picture = np.rot90(frame.to_ndarray(width=width, height=height, format="rgb24"), self._turns)
        return Frame(Moment(sequence, round(offset, 3), round(seen_s, 3)), np.ascontiguousarray(picture))

    def _timed(self) -> Iterator[tuple[int, float, float, av.VideoFrame]]:
        """Each frame with its number, its offset and how long it shows."""
        self.damage = None
        with self._open() as container:
            stream = container.streams.video[0]
            usual_s = 1 / float(stream.guessed_rate or 25)
            timed = enumerate(_offsets(self._decoded(container), float(stream.time_base or 0), usual_s))
            sequence, (offset, frame) = next(timed)
            for number, (later, following) in timed:
                is_gap = later - offset > max(LONGEST_FRAME_S, 2 * usual_s)
                yield sequence, offset, usual_s if is_gap else later - offset, frame
                sequence, offset, frame = number, later, following
            yield sequence, offset, usual_s, frame
            last_s = max(usual_s, float(frame.duration * (stream.time_base or 0)))
        if offset + last_s < self.duration_s - max(1.0, 2 * usual_s):
            self.damage = f"it is cut short, at {offset + last_s:.0f} s of {self.duration_s:.0f} s"

    def _decoded(self, container: InputContainer) -> Iterator[av.VideoFrame]:
        """Every frame that can be read. A bad packet costs its own frames and no more."""
        try:
            for packet in container.demux(container.streams.video[0]):
                try:
                    frames = packet.decode()
                except av.FFmpegError:
                    frames, self.damage = [], "some frames are damaged"
                if packet.is_corrupt or any(frame.is_corrupt for frame in frames):
                    self.damage = "some frames are damaged"
                yield from frames
        except av.FFmpegError:
            self.damage = "its end cannot be read"

    def _open(self) -> InputContainer:
        options = {"format_whitelist": CONTAINERS}
        try:
            container = av.open(
                str(self.path.absolute()), container_options=options, metadata_errors="replace"
            )
        except PermissionError:
            raise
        except av.FFmpegError:
            raise HerdmarkError(f"{self.path}: not a video, or cut short before it could be played") from None
        if not container.streams.video or container.streams.video[0].codec_context is None:
            container.close()
            raise HerdmarkError(f"{self.path}: the file holds no video that can be decoded")
        return container


def _offsets(
    frames: Iterator[av.VideoFrame], tick_s: float, usual_s: float
) -> Iterator[tuple[float, av.VideoFrame]]:
    """Seconds from the first frame. Some frames have no timestamp, and joined recordings each start anew."""
    offset, origin = -usual_s, None
    for frame in frames:
        ticks = frame.best_effort_timestamp
        if ticks is not None and origin is not None and ticks * tick_s - origin > offset:
            offset = ticks * tick_s - origin
        else:
            offset += usual_s
            origin = origin if ticks is None else ticks * tick_s - offset
        yield offset, frame


def _stated_duration(container: InputContainer) -> float:
    """Of the picture alone where the file says, because sound may run on."""
    stream = container.streams.video[0]
    if container.format.name == "avi" and stream.frames and stream.time_base:
        return float(
            stream.frames * stream.time_base
        )  # The header's count outlives a cut; the index does not.
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    end_s = (container.duration or 0) / av.time_base
    with suppress(KeyError, ValueError):
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
        end_s = 3600 * hours + 60 * minutes + seconds
    return end_s - (container.start_time or 0) / av.time_base


def _recorded_at(metadata: dict[str, str]) -> datetime | None:
    with suppress(KeyError, ValueError, OverflowError):
        time = datetime.fromisoformat(metadata["creation_time"]).astimezone(UTC)
        return time if time.year > 2000 else None  # A clock that was never set says 1904, 1970 or 2000.
    return None

"""A RealSense camera, live or recorded."""

import math
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from herdmark.errors import HerdmarkError
from herdmark.frames.depth import Depth, Intrinsics
from herdmark.frames.files import require_content
from herdmark.frames.frame import LONGEST_FRAME_S, Frame, Moment

SILENT_S = 5.0
EVERY_FRAME = 1000.0  # a second: more than any camera takes
POLL_MS = 100
YEAR_2000_S = 946_684_800  # A camera's own clock counts from when it was switched on.


class Capture(NamedTuple):
    depth: Depth
    clock_s: float
    usual_s: float  # between frames


def library() -> Any:
    try:
        import pyrealsense2
    except ImportError as error:
        raise HerdmarkError(
            f"RealSense cameras and recordings need pyrealsense2, on Linux or Windows, and libusb: "
            f"`apt install libusb-1.0-0` ({error})"
        ) from None
    pyrealsense2.log_to_console(pyrealsense2.log_severity.none)
    return pyrealsense2


class Recording:
    """A .bag or .db3 file."""

    def __init__(self, path: Path) -> None:
        require_content(path)
        self.path = path
        self.damage: str | None = None  # known once the frames have been read
        with closing(self._captures()) as captures:
            first = next(captures, None)
        if first is None:
            raise HerdmarkError(f"{path}: the recording holds no depth frame that can be read")
        self.shape = first.depth.metres.shape
        has_clock = YEAR_2000_S < first.clock_s < 8 * YEAR_2000_S
        self.started_at = datetime.fromtimestamp(first.clock_s, UTC) if has_clock else None

    def frames(self, fps: float) -> Iterator[Frame]:
        """The first frame of each 1/`fps` seconds."""
        held: tuple[int, float, Depth] | None = None
        offset, seen_s, slot = 0.0, 0.0, -1
        for sequence, (capture, following) in enumerate(pairwise(chain(self._captures(), [None]))):
            assert capture, "only the last has none to follow it"
            if math.floor(offset * fps + 1e-3) > slot:
                if held:
                    yield _frame(*held, seen_s)
                held, seen_s, slot = (sequence, offset, capture.depth), 0.0, math.floor(offset * fps + 1e-3)
            wait_s = following.clock_s - capture.clock_s if following else 0
            # The stamps jump when the camera's clock is first matched with the computer's.
            wait_s = wait_s if 0 < wait_s < 86_400 else capture.usual_s
            offset, seen_s = (
                offset + wait_s,
                seen_s + (wait_s if wait_s < LONGEST_FRAME_S else capture.usual_s),
            )
        if held:
            yield _frame(*held, seen_s)

    def _captures(self) -> Generator[Capture]:
        rs = library()
        config, pipeline = _depth_only(rs)
        try:
            config.enable_device_from_file(str(self.path.absolute()), False)
            # Before it starts, or it drops the frames that are not fetched in time.
            playback = config.resolve(pipeline).get_device().as_playback()
            playback.set_real_time(False)
            self.duration_s = playback.get_duration().total_seconds()
            pipeline.start(config)
        except (RuntimeError, TypeError):
            raise HerdmarkError(f"{self.path}: not a RealSense recording of depth, or cut short") from None
        with _stopping(pipeline):
            waited_ms = 0
            while waited_ms < 12_000 * SILENT_S:
                has_ended = playback.current_status() == rs.playback_status.stopped
                arrived, frames = pipeline.try_wait_for_frames(POLL_MS)
                waited_ms = 0 if arrived else waited_ms + POLL_MS
                if arrived:
                    yield _capture(frames)
                elif has_ended:
                    return
            self.damage = "its end cannot be read"


def watched(serial: str) -> Iterator[Depth]:
    """Of any camera, if no serial number is given. Once it fails or falls silent, that is an error."""
    config, pipeline = _depth_only(library())
    if serial:
        config.enable_device(serial)
    try:
        if not config.can_resolve(pipeline):  # Starting would wait for one, deaf to a stop.
            raise HerdmarkError(f"no RealSense camera {serial and serial + ' '}is plugged in")
        pipeline.start(config)
        with _stopping(pipeline):
            while True:
                yield _capture(pipeline.wait_for_frames(round(1000 * SILENT_S))).depth
    except RuntimeError as error:
        raise HerdmarkError(f"RealSense: {error}") from None


def _depth_only(rs: Any) -> tuple[Any, Any]:
    config = rs.config()
    config.enable_stream(rs.stream.depth)
    return config, rs.pipeline(rs.context({"dds": False}))  # It is not to look for cameras on the network.


@contextmanager
def _stopping(pipeline: Any) -> Iterator[None]:
    try:
        yield
    finally:
        pipeline.stop()


def _capture(frames: Any) -> Capture:
    frame = frames.get_depth_frame()
    own = frame.profile.as_video_stream_profile().intrinsics
    metres = np.asarray(frame.get_data()) * np.float32(frame.get_units())
    lens = Intrinsics(fx=own.fx, fy=own.fy, cx=own.ppx, cy=own.ppy)
    return Capture(Depth(metres, lens), frame.timestamp / 1000, 1 / (frame.profile.fps() or 30))


def _frame(sequence: int, offset: float, depth: Depth, seen_s: float) -> Frame:
    return Frame(Moment(sequence, round(offset, 3), round(seen_s, 3)), depth.picture, depth)

from dataclasses import dataclass

from herdmark.arrays import Picture
from herdmark.frames.depth import Depth

LONGEST_FRAME_S = 5.0  # A longer wait for the next frame is a gap in the recording.


@dataclass(frozen=True)
class Moment:
    """Where a frame stands in its stream."""

    sequence: int
    offset_s: float
    duration_s: float  # the time that it stands for; none for a still picture


@dataclass(frozen=True)
class Frame:
    moment: Moment
    picture: Picture
    depth: Depth | None = None  # of which the picture is then only a likeness

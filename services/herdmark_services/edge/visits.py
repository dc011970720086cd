"""Which of a depth camera's frames are worth the uplink."""

from herdmark.dorsal.extraction import backs_in
from herdmark.frames.depth import Depth
from herdmark_services.common.messages import DepthPicture

STILL_EMPTY_S = 30.0  # how often it says so, to show that it works
WHOLE_PASS = 20  # frames. After so many she is standing there, and more tell little.


class Visits:
    def __init__(self) -> None:
        self._frames, self._told_empty_s = 0, -STILL_EMPTY_S

    @property
    def lingers(self) -> bool:
        return self._frames >= WHOLE_PASS

    def picture_of(self, depth: Depth, offset_s: float, last: bool) -> DepthPicture | None:
        """It has no pixels if nobody is there, and there is none if that has been said."""
        depth = depth.thinned()
        if backs_in(depth).animals:
            self._frames += 1
            return DepthPicture(png=depth.png(), lens=depth.lens)
        if not (self._frames or last or abs(offset_s - self._told_empty_s) >= STILL_EMPTY_S):
            return None
        self._frames, self._told_empty_s = 0, offset_s
        return DepthPicture(png=b"", lens=depth.lens)

"""A RealSense camera on the box's USB port."""

from collections.abc import Iterator

from herdmark.errors import HerdmarkError
from herdmark.frames.depth import Depth
from herdmark.frames.realsense import watched
from herdmark_services.edge.watch import Watch

BLIND_S = 60.0


class LiveDepth(Watch[Depth]):
    def frames(self) -> Iterator[Depth]:
        return watched(self._camera.source.partition(":")[2])

    def take(self, frame: Depth, now: float) -> bool:
        if not frame.metres.any():  # Its first frames may be blank. After that, time passes unseen.
            if now - self._heard > BLIND_S:
                self._heard = now
                raise HerdmarkError("it measures nothing; is the lens covered?")
            return False
        self._hear(now)
        if now < self._due:
            return False
        if self._gap:
            self._end_gap(now)
        self._feed.send_depth(frame, *self._sampled(now))
        self._wait_from(now)
        return True

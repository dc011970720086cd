"""Fitting the cameras into the uplink."""

import io

from PIL import Image

from herdmark_services.common.messages import MAX_JPEG, MAX_SIDE

LIVE_SHARE = 0.8  # The rest drains the backlog.
BEST, WORST = 85, 50  # JPEG quality. Below that, fewer pictures are better than worse ones.


class Budget:
    """The bytes a second that the box may send: the set figure, or less while the link proves slower."""

    def __init__(self, mbit: float, cameras: int) -> None:
        self.rate = self._most = mbit * 1e6 / 8
        self._cameras = max(1, cameras)

    @property
    def per_camera(self) -> float:
        return LIVE_SHARE * self.rate / self._cameras

    def slow_down(self) -> None:
        self.rate = max(0.6 * self.rate, 0.02 * self._most)

    def recover(self, seconds: float) -> None:
        self.rate = min(self.rate + 0.01 * self._most * seconds, self._most)


class Encoder:
    """One camera's JPEGs. With no budget, they are as good as a message allows."""

    def __init__(self, fps: float, budget: Budget | None) -> None:
        self._fps, self._budget = fps, budget
        self.quality = BEST
        self.interval_s = 1 / fps  # until the next picture can be afforded

    def encode(self, image: Image.Image) -> bytes:
        side, image = MAX_SIDE, image.copy()
        while True:
            image.thumbnail((side, side))
            image.save(buffer := io.BytesIO(), "JPEG", quality=self.quality)
            if buffer.tell() <= MAX_JPEG:
                break
            side = int(0.8 * max(image.size))
        if self._budget:
            needed_s = buffer.tell() / self._budget.per_camera
            load = needed_s * self._fps
            self.quality = min(max(self.quality + (-10 if load > 1 else 5 if load < 0.7 else 0), WORST), BEST)
            self.interval_s = max(1 / self._fps, needed_s)
        return buffer.getvalue()

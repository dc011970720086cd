"""Sensor noise, which tells a camera on a still pen from one that repeats a picture."""

from collections import deque
from statistics import median

import av
import numpy as np

FRAMES = 30
STRIDE = 61
ALIVE = 0.3  # An encoder with bits to spare retouches up to a fifth of a frozen picture from frame to frame.


class Grain:
    def __init__(self) -> None:
        self._before = np.zeros(0, np.uint8)
        self._changed: deque[float] = deque([0.0] * FRAMES, FRAMES)

    def watch(self, frame: av.VideoFrame) -> None:
        pixels = np.frombuffer(bytes(frame.planes[0])[::STRIDE], np.uint8)
        if len(pixels) == len(self._before):
            self._changed.append(float(np.mean(pixels != self._before)))
        self._before = pixels

    @property
    def is_alive(self) -> bool:
        return median(self._changed) > ALIVE

"""H.264 video that plays in any browser."""

from fractions import Fraction
from pathlib import Path
from typing import Self

import av

from herdmark.arrays import Picture

MILLISECOND = Fraction(1, 1000)


class VideoWriter:
    def __init__(self, path: Path, fps: float) -> None:
        self._container = av.open(str(path.absolute()), "w", format="mp4", options={"movflags": "faststart"})
        rate = Fraction(fps).limit_denominator(1000)
        self._stream = self._container.add_stream("libx264", rate, {"preset": "veryfast", "crf": "21"})
        self._stream.pix_fmt = "yuv420p"
        self._stream.codec_context.time_base = MILLISECOND
        self._last_ms = -1

    def add(self, picture: Picture, offset_s: float) -> None:
        if self._last_ms < 0:  # This pixel format needs even sides.
            self._stream.height, self._stream.width = (side + side % 2 for side in picture.shape[:2])
        frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
        self._last_ms = max(self._last_ms + 1, round(offset_s * 1000))
        frame.pts, frame.time_base = self._last_ms, MILLISECOND
        self._container.mux(self._stream.encode(frame))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._container:
            self._container.mux(self._stream.encode())

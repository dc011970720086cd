"""Simulated live cameras."""

import io
import uuid
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import count

import numpy as np
from PIL import Image

from herdmark.sim.clip import Clip
from herdmark_services.common.messages import Frame

FPS = 2


class Films:
    """Cameras that play one clip to and fro, each from another point."""

    def __init__(self, clip: Clip) -> None:
        self._jpegs, self._width = [], clip.width
        for rendering in clip.renderings():
            Image.fromarray(rendering.picture).save(jpeg := io.BytesIO(), "JPEG", quality=80)
            self._jpegs.append(jpeg.getvalue())
        self._jpegs += self._jpegs[-2:0:-1]

    @property
    def mbit(self) -> float:
        return round(8e-6 * FPS * float(np.mean(list(map(len, self._jpegs)))), 2)

    def frames(self, names: Sequence[str], start: datetime, fps: float = FPS) -> Iterator[Frame]:
        """For ever, in order of time, and evenly spread over it."""
        run = uuid.uuid4().hex
        for number in count():
            for place, name in enumerate(names):
                yield Frame(
                    camera=name,
                    stream=run,
                    source=name,
                    started_at=start + timedelta(seconds=place / len(names) / fps),
                    sequence=number,
                    offset_s=number / fps,
                    duration_s=1 / fps,
                    width=self._width,
                    jpeg=self._jpegs[(number + 17 * place) % len(self._jpegs)],
                )

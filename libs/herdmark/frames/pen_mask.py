"""What of a camera's view is looked at."""

import hashlib
from abc import ABC, abstractmethod
from pathlib import Path

import cv2
import numpy as np

from herdmark.arrays import Mask, Picture
from herdmark.errors import HerdmarkError
from herdmark.frames.camera_settings import Outline
from herdmark.frames.depth import Depth
from herdmark.frames.picture import flattened, opened


class Blind(ABC):
    """It hides what is not the pen."""

    digest: str

    @abstractmethod
    def pen(self, rows: int, columns: int) -> Mask: ...

    def apply(self, picture: Picture) -> Picture:
        return np.where(self.pen(*picture.shape[:2])[..., None], picture, np.uint8(128))

    def apply_to_depth(self, depth: Depth) -> Depth:
        return Depth(depth.metres * self.pen(*depth.metres.shape), depth.lens)


class DrawnMask(Blind):
    def __init__(self, outline: Outline) -> None:
        self._corners, self.digest = np.array(outline), hashlib.sha256(repr(outline).encode()).hexdigest()

    def pen(self, rows: int, columns: int) -> Mask:
        corners = np.rint(self._corners * (columns, rows)).astype(np.int32)
        return cv2.fillPoly(np.zeros((rows, columns), np.uint8), [corners], (1,)) > 0


class PenMask(Blind):
    """A picture that is white over the pen and black over the neighbours."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with opened(path) as image:
            # On a clear layer, people paint either the neighbours black or the pen white.
            levels = flattened(image, background="black").max(2)
            if not levels.any():
                levels = flattened(image, background="white").max(2)
        if not levels.any():
            raise HerdmarkError(
                f"{path}: the mask is all black, and would hide everything; paint the pen white"
            )
        self._pen = levels > levels.max() / 2
        self.digest = hashlib.sha256(np.packbits(self._pen).tobytes()).hexdigest()

    def require_fit(self, source: Path | str, shape: tuple[int, int]) -> None:
        if self._pen.shape != shape:
            height, width = self._pen.shape
            raise HerdmarkError(
                f"{self.path}: the mask is {width}×{height}, but {source} is {shape[1]}×{shape[0]}"
            )

    def pen(self, rows: int, columns: int) -> Mask:
        return np.asarray(self._pen)

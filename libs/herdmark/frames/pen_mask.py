"""A picture that is white over the pen and black over the neighbours."""

import hashlib
from pathlib import Path

import numpy as np

from herdmark.arrays import Picture
from herdmark.errors import HerdmarkError
from herdmark.frames.depth import Depth
from herdmark.frames.picture import flattened, opened


class PenMask:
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

    def apply(self, picture: Picture) -> Picture:
        return np.where(self._pen[..., None], picture, np.uint8(128))

    def apply_to_depth(self, depth: Depth) -> Depth:
        return Depth(depth.metres * self._pen, depth.lens)

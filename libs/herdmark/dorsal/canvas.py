"""A back on a grid of one size, whatever hers."""

from collections.abc import Sequence

import cv2
import numpy as np

from herdmark.arrays import Array
from herdmark.dorsal.back import CELL, Back, filled

ROWS, COLUMNS = 24, 64
SPAN = 1.2  # widths, from side to side


def canvas_of(back: Back) -> Array:
    """2 × rows × columns: heights in widths, from the top of her back, and how much of each cell is hers."""
    _, width, height = back.size
    across, along = SPAN * width / CELL / ROWS, len(back.ridge) / COLUMNS
    top = (len(back.heights) - 1 - across * (ROWS - 1)) / 2
    onto = np.array([[along, 0, (along - 1) / 2], [0, across, top]])
    layers = np.dstack([(filled(back.heights, back.mask) - height) / width, back.mask]).astype(np.float32)
    smooth = cv2.GaussianBlur(layers, (0, 0), 0.45 * along, sigmaY=0.45 * across)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(smooth, onto, (COLUMNS, ROWS), None, flags, cv2.BORDER_REPLICATE).transpose(2, 0, 1)


def canvases_of(backs: Sequence[Back]) -> tuple[Array, Array]:
    """With the logarithms of their sizes."""
    sizes = np.array([back.size for back in backs], np.float32)
    return np.array([canvas_of(back) for back in backs]), np.log(sizes)

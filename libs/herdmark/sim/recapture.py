"""A real back, made fit to be walked under a simulated camera."""

import cv2
import numpy as np

from herdmark.dorsal.back import CELL, Back, filled
from herdmark.dorsal.bodies import STEEPEST
from herdmark.dorsal.extraction import Sighted
from herdmark.sim.pig import Skin

SMOOTHING = 2.0  # cells. It leaves about a seventh of noise that is one cell across.
ZOOM, MARGIN, SKIRT = 3, 6, 1.5


def skin_of(animal: Sighted) -> Skin:
    """Surface and outline are both smoothed, so that neither keeps the noise of the one real capture."""
    whole = Back(np.pad(animal.whole.heights, MARGIN))
    heights, inside = (
        cv2.resize(cv2.GaussianBlur(layer, (0, 0), SMOOTHING), None, None, ZOOM, ZOOM, cv2.INTER_CUBIC)
        for layer in (filled(whole.heights, whole.mask), whole.mask.astype(np.float32))
    )
    # Her flanks went on where they were too steep to be kept.
    outside = cv2.distanceTransform((inside < 0.5).astype(np.uint8), cv2.DIST_L2, 5) / ZOOM
    rows, columns = np.nonzero(outside < SKIRT)
    heights = (heights - STEEPEST * outside * CELL)[rows, columns]
    along, aside = (columns / ZOOM - MARGIN) * CELL, (len(inside) / 2 - rows) / ZOOM * CELL
    points = np.column_stack([along, aside, heights]).astype(np.float32)
    return Skin(points, len(animal.back.ridge) * CELL, animal.size.width)

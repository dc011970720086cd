"""Whether a camera still shows what its student was taught on."""

import cv2
import numpy as np

from herdmark.arrays import Array, Picture
from herdmark.vision.contrast import is_infrared

ROWS, COLUMNS = 36, 64
GLANCE = 2 + ROWS * COLUMNS
KNOWN_GLANCES = 16
SAME_PLACE = 0.25  # a correlation. Animals come and go, so only part of any picture stays.
SAME_LIGHT = np.log(2.5)


def glance(picture: Picture) -> Array:
    """Its brightness, whether it is infrared, and its edges as a unit vector."""
    step = max(1, min(picture.shape[:2]) // (4 * ROWS))
    sample = np.ascontiguousarray(picture[::step, ::step])
    grey = cv2.resize(cv2.cvtColor(sample, cv2.COLOR_RGB2GRAY), (COLUMNS, ROWS), interpolation=cv2.INTER_AREA)
    tones = np.log(grey + np.float32(8))
    edges = np.tanh(8 * (tones - cv2.GaussianBlur(tones, (0, 0), 2))).ravel()
    edges -= edges.mean()
    return np.concatenate([[np.median(tones), is_infrared(sample)], edges / (np.linalg.norm(edges) + 1e-6)])


def is_familiar(seen: Array, known: Array) -> bool:
    same_light = (np.abs(known[:, 0] - seen[0]) < SAME_LIGHT) & (known[:, 1] == seen[1])
    return bool((same_light & (known[:, 2:] @ seen[2:] > SAME_PLACE)).any())


def varied(glances: Array) -> Array:
    """KNOWN_GLANCES of them: the first, and then always the one least like those taken."""
    taken, apart = [0], np.full(len(glances), np.inf)
    while len(taken) < KNOWN_GLANCES:
        apart = np.minimum(apart, np.linalg.norm(glances - glances[taken[-1]], axis=1))
        taken.append(int(apart.argmax()))
    return glances[taken]

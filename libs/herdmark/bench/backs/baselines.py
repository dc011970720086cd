"""What can be told with no network: the pig whose references are nearest on average."""

import numpy as np

from herdmark.arrays import Array
from herdmark.dorsal.back import Back
from herdmark.dorsal.canvas import ROWS, canvases_of


def nearest_pigs(herd: list[list[Back]], asked: list[Back], with_map: bool) -> Array:
    """Each number counts in units of how much it varies within one pig, and the map as much as 100."""
    known = [_described(backs) for backs in herd]
    means = np.array([numbers.mean(0) for numbers in known])
    spread = np.concatenate([numbers - numbers.mean(0) for numbers in known]).std(0)
    spread[3:] += spread[3:].mean()  # Cells beside her never vary.
    weights = 1 / spread**2
    weights[3:] *= with_map * 100 / len(weights)
    return np.array([((means - numbers) ** 2 @ weights).argmin() for numbers in _described(asked)])


def _described(backs: list[Back]) -> Array:
    """Three measurements, and then each cell's height from the spine beside it."""
    canvases, sizes = canvases_of(backs)
    heights, masks = canvases[:, 0], canvases[:, 1]
    sections = heights - heights[:, ROWS // 2 - 3 : ROWS // 2 + 3].mean(1, keepdims=True)
    return np.hstack([sizes, (sections * masks).reshape(len(backs), -1)])

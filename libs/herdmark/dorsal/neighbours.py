"""Which points of a cloud are looked at, and which are each one's neighbours."""

import numpy as np
import torch
from torch import Tensor

from herdmark.arrays import Array

SHIFT = 0.2  # δ, in a cloud of radius one


def spread_out(points: Array, count: int) -> Array:
    """Each the farthest from those before it, so that every first part of them is well spread too."""
    columns = np.ascontiguousarray(points.T, np.float32)
    chosen, nearest = [0], np.full(len(points), np.inf, np.float32)
    for _ in range(min(count, len(points)) - 1):
        nearest = np.minimum(nearest, ((columns - columns[:, chosen[-1], None]) ** 2).sum(0))
        chosen.append(int(nearest.argmax()))
    spread: Array = points[np.resize(chosen, count)]
    return spread


def nearest(centres: Tensor, points: Tensor, count: int) -> Tensor:
    """Equation 3: batch × centres × count indices."""
    return torch.cdist(centres, points).topk(min(count, points.shape[1]), largest=False).indices


def shifted_and_thinned(centres: Tensor, points: Tensor, count: int, at_random: bool) -> Tensor:
    """Equations 7 and 8. If not `at_random`, every cloud gets the same draw, each time."""
    batch, generator = (len(centres), None) if at_random else (1, torch.Generator().manual_seed(0))
    shifts = SHIFT * (2 * torch.rand(batch, centres.shape[1], 3, generator=generator) - 1)
    candidates = nearest(centres + shifts.to(centres), points, 2 * count)
    drawn = torch.rand(batch, *candidates.shape[1:], generator=generator).argsort(-1)[..., :count]
    return candidates.take_along_dim(drawn.to(centres.device), -1)

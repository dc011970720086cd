"""What stands on the floor and could be an animal: without the rails, the walls and the noise."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from herdmark.arrays import Array, Mask
from herdmark.dorsal.floor import floor_among
from herdmark.frames.depth import Depth

RAIL = 0.07  # radians: what looks narrower than this is seen past
EAR = 0.04  # radians: what is narrower, and level with her, is no part of her back
IN_FRONT = 0.12  # metres
LOWEST, HIGHEST = 0.18, 2.0  # metres
STEEPEST = 2.4  # rise over run
VALLEY, VALLEY_DEPTH = 0.06, 0.025  # radians and metres: where two animals touch, or one leans on a wall
LEAST_AREA = 0.05  # square metres


@dataclass(frozen=True)
class Body:
    """Points have x and y along the floor, and z above it."""

    points: Array
    pixels: Array  # each point's column and row in the frame
    blind: Array  # the points past which she may go on unseen


def bodies_in(frame: Depth) -> Iterator[Body]:
    depth, step = frame.thinned(), frame.lens.step
    focal = depth.lens.fx
    line = np.ones((1, int(RAIL * focal) | 1), np.uint8)
    past_rails = np.maximum(*(cv2.morphologyEx(depth.metres, cv2.MORPH_CLOSE, way) for way in (line, line.T)))
    is_covered = (depth.metres > 0) & (past_rails - depth.metres > IN_FRONT)
    is_seen = (depth.metres > 0) & ~is_covered
    depth = Depth(cv2.medianBlur(np.where(is_seen, depth.metres, past_rails), 3), depth.lens)
    if (floor := floor_among(depth.points)) is None:
        return
    points = floor.levelled(depth.points)
    heights = np.where(depth.metres > 0, points[..., 2], 0)
    is_level = _is_level(points) & (depth.metres > 0)
    tops = is_level & (heights > LOWEST) & (heights < HIGHEST)
    tops &= _closed(heights, VALLEY * focal) - heights < VALLEY_DEPTH
    broad = cv2.morphologyEx(tops.astype(np.uint8), cv2.MORPH_OPEN, disc(EAR * focal))
    count, labels = cv2.connectedComponents(broad, connectivity=4)
    areas = np.bincount(labels.ravel(), ((depth.metres / focal) ** 2).ravel(), count)
    is_blind = _is_blind(depth.metres) | is_covered
    for label in np.flatnonzero(areas[1:] > LEAST_AREA) + 1:
        mask = (labels == label).astype(np.uint8)
        rows, columns = np.nonzero(mask)
        outline, _ = cv2.findContours(_closed(mask, RAIL * focal), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        edge = cv2.drawContours(np.zeros_like(mask), outline, -1, (1,), 3) * is_blind
        own = points[rows, columns]
        own[:, 2] -= _ground(points[::3, ::3][is_level[::3, ::3]], own)
        seen = is_seen[rows, columns]
        if seen.mean() > 0.6:
            yield Body(own[seen], step * np.column_stack([columns, rows])[seen], own[edge[rows, columns] > 0])


def _is_level(points: Array) -> Mask:
    (dx, dy, dz), (ex, ey, ez) = (cv2.split(cv2.Sobel(points, -1, *way)) for way in ((1, 0), (0, 1)))
    rise, run = cv2.magnitude(dy * ez - dz * ey, dz * ex - dx * ez), np.abs(dx * ey - dy * ex)
    # Far to one side the line of sight is no steeper than a flank, so a jump in depth needs its own test.
    is_whole = cv2.magnitude(dz, ez) < 0.2 * np.linalg.norm(points[..., :2], axis=2).clip(1.2)
    level: Mask = (rise < STEEPEST * run) & is_whole
    return level


def _is_blind(metres: Array) -> Mask:
    """Next to the picture's edge, to what was not measured, or to something well in front."""
    nearest = cv2.erode(metres, np.ones((7, 7), np.uint8), borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
    blind: Mask = nearest < metres - IN_FRONT
    return blind


def _ground(level: Array, body: Array) -> float:
    """A weighing platform or a ramp is higher than the floor round it."""
    low, high = body.min(0) - 0.2, body.max(0) + 0.2
    near = (level[:, :2] > low[:2]).all(1) & (level[:, :2] < high[:2]).all(1)
    heights = level[near & (level[:, 2] < 0.25 * (high[2] - 0.2)), 2]
    return float(np.median(heights)) if len(heights) > 20 else 0.0


def _closed(image: Array, pixels: float) -> Array:
    return cv2.morphologyEx(image, cv2.MORPH_CLOSE, np.ones((int(pixels) | 1,) * 2, np.uint8))


def disc(pixels: float) -> Array:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (int(pixels) | 1,) * 2)

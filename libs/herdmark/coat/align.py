"""Laying a coat flat: the trunk, turned level and stretched to fill a fixed frame."""

import cv2
import numpy as np

from herdmark.arrays import Array, Mask, Picture
from herdmark.vision.cutout import Cutout, largest_piece

HEIGHT, WIDTH = 64, 96
REACH = 2.2  # standard deviations of the trunk from the centre to the frame's edge
OVERSAMPLING = 2
OUTSIDE = 128


def trunk_of(mask: Mask) -> Mask:
    """The mask without legs, neck and tail, which move while the coat stays where it is."""
    inside = cv2.distanceTransform(np.pad(mask, 1).astype(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]
    radius = 0.6 * inside.max()
    core = largest_piece(inside >= radius)
    trunk: Mask = cv2.distanceTransform((~core).astype(np.uint8), cv2.DIST_L2, 5) <= radius
    return trunk


def trunk_frame(mask: Mask) -> Array:
    """The 2 × 3 map from the square [-1, 1]² onto the trunk. Which end is the head is left open."""
    points = np.argwhere(trunk_of(mask))[:, ::-1]
    variances, axes = np.linalg.eigh(np.cov(points.T, bias=True) + np.eye(2))
    across, along = REACH * np.sqrt(variances)
    dx, dy = axes[:, 1]
    return np.column_stack([(along * dx, along * dy), (-across * dy, across * dx), points.mean(0)])


def flattened(
    cutout: Cutout, frame: Array, size: tuple[int, int] = (HEIGHT, WIDTH), in_colour: bool = False
) -> Picture:
    """Grey, so that day and infrared pictures compare, and mid-grey outside the animal."""
    alone = np.where(cutout.mask[..., None], cutout.picture, np.uint8(OUTSIDE))
    if in_colour:
        return warped(alone, frame, size, OUTSIDE)
    grey = warped(cv2.cvtColor(alone, cv2.COLOR_RGB2GRAY), frame, size, OUTSIDE)
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)


def warped(image: Array, frame: Array, size: tuple[int, int], outside: int) -> Array:
    height, width = (OVERSAMPLING * side for side in size)
    to_square = np.array([[2 / (width - 1), 0, -1], [0, 2 / (height - 1), -1], [0, 0, 1]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    large = cv2.warpAffine(image, frame @ to_square, (width, height), flags=flags, borderValue=(outside,) * 3)
    return cv2.resize(large, size[::-1], interpolation=cv2.INTER_AREA)

"""From a segmenter's overlapping guesses to one mask for each animal."""

import cv2
import numpy as np

from herdmark.arrays import Array, Mask, Picture
from herdmark.vision.contrast import is_poorly_lit
from herdmark.vision.cutout import Cutout, box_of
from herdmark.vision.detections import SURE, Detections

MIN_PIXELS = 150
WORKING_SIDE = 1600  # No mask is made on a larger picture.


def distinct(masks: list[Mask]) -> list[int]:
    """Of masks ordered best first, those that are not mostly an earlier one again."""
    kept: list[int] = []
    for index, mask in enumerate(masks):
        area = mask.sum()
        shared = sum(int((mask & masks[other]).sum()) for other in kept)
        if area - shared >= max(MIN_PIXELS, 0.55 * area):
            kept.append(index)
    return kept


def detections_from(picture: Picture, masks: list[Mask], scores: Array, scale: float = 1.0) -> Detections:
    """`scale` is how many of the source's pixels one of `picture`'s spans."""
    boxes = np.array([box_of(mask) for mask in masks], float).reshape(-1, 4)
    sure = int((scores >= SURE).sum())
    return Detections(
        boxes=boxes * scale,
        scores=scores,
        hidden=np.array([_hidden(index, masks, boxes) for index in range(len(masks))]),
        cutouts=[Cutout.around(picture, mask) for mask in masks],
        doubtful=len(scores) > 2 * sure + 1 if sure else len(scores) > 0 or is_poorly_lit(picture),
    )


def _hidden(index: int, masks: list[Mask], boxes: Array) -> float:
    """How much of her convex outline runs along the picture's edge or along an animal nearer the camera."""
    mask = masks[index]
    blocked: Array = np.zeros(mask.shape, np.uint8)
    for other in np.flatnonzero(boxes[:, 3] > boxes[index, 3]):
        blocked |= masks[other]
    blocked[[0, -1]] = blocked[:, [0, -1]] = 1
    reach = 2 * max(2, round(0.03 * np.sqrt(mask.sum()))) + 1
    blocked = cv2.dilate(blocked, np.ones((reach, reach), np.uint8))
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    edge = np.concatenate(contours).reshape(-1, 2)
    touching = blocked[tuple(edge.T[::-1])]
    return min(1.0, np.count_nonzero(touching) / cv2.arcLength(cv2.convexHull(edge), True))

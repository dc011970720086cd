"""From a segmenter's overlapping guesses to one mask for each animal."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np

from herdmark.arrays import Array, Mask, Picture
from herdmark.vision.contrast import is_poorly_lit
from herdmark.vision.cutout import Cutout, box_of
from herdmark.vision.detections import SURE, Detections

MIN_PIXELS = 150
WORKING_SIDE = 1600  # No mask is made on a larger picture.


class Patch(NamedTuple):
    """A mask cut down to its box, so that its cost is the animal's size and not the picture's."""

    box: tuple[int, int, int, int]
    mask: Mask

    @classmethod
    def of(cls, mask: Mask, x: int = 0, y: int = 0) -> Self:
        """Of a mask whose corner is at x, y."""
        left, top, right, bottom = box_of(mask)
        return cls((x + left, y + top, x + right, y + bottom), mask[top:bottom, left:right])

    def within(self, left: int, top: int, right: int, bottom: int) -> Array:
        """As it shows in another box."""
        shift = np.array([[1.0, 0, self.box[0] - left], [0, 1, self.box[1] - top]])
        size = (right - left, bottom - top)
        return cv2.warpAffine(self.mask.view(np.uint8), shift, size, flags=cv2.INTER_NEAREST)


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
    return cut_out(picture, list(map(Patch.of, masks)), scores, scale, range(len(masks)))


def cut_out(
    picture: Picture, patches: list[Patch], scores: Array, scale: float, wanted: Sequence[int]
) -> Detections:
    """The others only hide those that are `wanted`."""
    sure, chosen = int((scores >= SURE).sum()), [patches[index] for index in wanted]
    return Detections(
        boxes=boxes_of(chosen) * scale,
        scores=scores[list(wanted)],
        hidden=np.array([_hidden(patch, patches, picture.shape) for patch in chosen]),
        cutouts=[Cutout.around(picture[y1:y2, x1:x2], mask) for (x1, y1, x2, y2), mask in chosen],
        doubtful=len(scores) > 2 * sure + 1 if sure else len(scores) > 0 or is_poorly_lit(picture),
    )


def boxes_of(patches: list[Patch]) -> Array:
    return np.array([patch.box for patch in patches], float).reshape(-1, 4)


def _hidden(patch: Patch, patches: list[Patch], shape: tuple[int, ...]) -> float:
    """How much of her convex outline runs along the picture's edge or along an animal nearer the camera."""
    reach = max(2, round(0.03 * np.sqrt(np.count_nonzero(patch.mask))))
    window = np.clip(np.add(patch.box, (-reach, -reach, reach, reach)), 0, np.tile(shape[1::-1], 2))
    left, top, right, bottom = window.tolist()
    mask = patch.within(left, top, right, bottom)
    blocked = np.zeros_like(mask)
    for other in patches:
        if other.box[3] > patch.box[3] and other.box[0] < right and other.box[2] > left:
            blocked |= other.within(left, top, right, bottom)
    blocked[0] |= top == 0
    blocked[-1] |= bottom == shape[0]
    blocked[:, 0] |= left == 0
    blocked[:, -1] |= right == shape[1]
    near = cv2.dilate(blocked, np.ones((2 * reach + 1,) * 2, np.uint8))
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    edge = np.concatenate(contours).reshape(-1, 2)
    touching = near[tuple(edge.T[::-1])]
    return min(1.0, np.count_nonzero(touching) / cv2.arcLength(cv2.convexHull(edge), True))

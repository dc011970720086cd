"""What the teacher made of a frame, as labels, and how far another's finding agrees with it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pycocotools import mask as rle
from scipy.optimize import linear_sum_assignment

from herdmark.arrays import Array
from herdmark.labels.scene import Scene, mask_of, runs_of
from herdmark.vision.detections import SURE, Detections, box_iou
from herdmark.vision.skeleton import BACK, TAIL, WITHERS, Skeletons
from herdmark.vision.view import DIRECTIONS

SAME_BOX = 0.5


@dataclass(frozen=True)
class Agreement:
    matched: int = 0
    boxes: int = 0  # of both

    @classmethod
    def between(cls, first: Array, second: Array) -> Self:
        return cls(len(pairs(first, second)), len(first) + len(second))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.matched + other.matched, self.boxes + other.boxes)

    @property
    def f1(self) -> float:
        return 2 * self.matched / self.boxes if self.boxes else 1.0


def pairs(first: Array, second: Array) -> list[tuple[int, int]]:
    """Of boxes, one to one."""
    overlap = box_iou(first, second)
    best = linear_sum_assignment((overlap >= SAME_BOX) * (1 + overlap / 100), maximize=True)
    return [(int(a), int(b)) for a, b in zip(*best, strict=True) if overlap[a, b] >= SAME_BOX]


def labels_of(found: Detections, shape: tuple[int, ...], scale: float = 1.0) -> dict[str, Any]:
    """As JSON, for a picture of this shape, one of whose pixels spans `scale` of the source's."""
    assert found.postures is not None, "the pose stage comes first"
    ways = np.column_stack([np.cos(np.radians(DIRECTIONS)), -np.sin(np.radians(DIRECTIONS))])
    animals = [
        {
            "mask": runs_of(found.mask(index, shape, scale))["counts"].decode(),
            "sure": bool(found.scores[index] >= SURE),
            "behaviours": posture.behaviours.tolist(),
            "way": (posture.directions @ ways).tolist(),  # the shorter, the less sure
        }
        for index, posture in enumerate(found.postures)
    ]
    return {"format": 1, "size": list(shape[:2]), "animals": animals}


def scene_from(name: str, jpeg: bytes, labels: dict[str, Any]) -> Scene:
    """Its skeletons have only a tail and withers, which show which way she faces."""
    runs = [{"size": labels["size"], "counts": animal["mask"].encode()} for animal in labels["animals"]]
    sure = [(mask, animal) for mask, animal in zip(runs, labels["animals"], strict=True) if animal["sure"]]
    unsure = [mask for mask, animal in zip(runs, labels["animals"], strict=True) if not animal["sure"]]
    keypoints = np.full((len(sure), 6, 2), np.nan)
    for points, (mask, animal) in zip(keypoints, sure, strict=True):
        middle = np.argwhere(mask_of(mask)).mean(0)[::-1]
        half = BACK / 2 * np.sqrt(rle.area(mask) / np.pi) * np.array(animal["way"])
        points[WITHERS], points[TAIL] = middle + half, middle - half
    skeletons = Skeletons(keypoints, np.reshape([animal["behaviours"] for _, animal in sure], (-1, 3)))
    ignored = dict(rle.merge(unsure)) if unsure else None
    return Scene(name, jpeg, [mask for mask, _ in sure], skeletons, ignored=ignored, by_teacher=True)

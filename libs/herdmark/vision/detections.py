"""The animals in one picture: what every stage takes and returns."""

from dataclasses import dataclass, fields

import numpy as np

from herdmark.arrays import Array, Mask
from herdmark.modalities import Modality
from herdmark.vision.cutout import Cutout, resized
from herdmark.vision.view import Posture

SURE = 0.8  # A weaker detection can carry a track on, but neither begins one nor is counted.


@dataclass(frozen=True)
class Followed:
    """An animal who is so plainly still her track's that she was neither cut out nor embedded."""

    track: int
    box: Array
    posture: Posture


@dataclass(frozen=True)
class Detections:
    boxes: Array  # n × 4: x1, y1, x2, y2 in the source's pixels
    scores: Array
    hidden: Array  # roughly, the share of each that a neighbour or the picture's edge hides
    cutouts: list[Cutout]
    postures: list[Posture] | None = None  # from the pose stage
    embeddings: Array | None = None  # from the embedding stage
    model: str | None = None  # the key of the weights that made them
    doubtful: bool = False  # The segmenter cannot be relied on here, so finding nobody proves nothing.
    modality: Modality = "coat"
    sizes: list[list[float | None]] | None = None  # of backs: length, width and height in metres
    by_student: bool = False
    followed: tuple[Followed, ...] = ()  # beside all of the above

    def __post_init__(self) -> None:
        if self.boxes.shape != (len(self), 4):
            raise ValueError(f"expected {len(self)} × 4 boxes, got {self.boxes.shape}")
        for field in fields(self):
            values = getattr(self, field.name)
            if isinstance(values, list | np.ndarray) and len(values) != len(self):
                raise ValueError(f"{len(values)} {field.name} for {len(self)} animals")

    def __len__(self) -> int:
        return len(self.cutouts)

    @property
    def sure_boxes(self) -> Array:
        return np.vstack([self.boxes[self.scores >= SURE], *(each.box for each in self.followed)])

    def mask(self, index: int, shape: tuple[int, ...], scale: float = 1.0) -> Mask:
        """In a picture of this shape, one of whose pixels spans `scale` of the source's."""
        left, top, right, bottom = (self.boxes[index] / scale).round().astype(int)
        mask = np.zeros(shape[:2], bool)
        window = mask[top:bottom, left:right]
        window[:] = resized(self.cutouts[index].mask * np.uint8(255), *window.shape[::-1]) > 127
        return mask

    def holds(self, index: int, points: Array) -> Array:
        """Which of n × 2 points are on this animal, or so near that only her outline could be in doubt."""
        mask, corner, far = self.cutouts[index].mask, self.boxes[index, :2], self.boxes[index, 2:]
        own = corner + (np.argwhere(mask)[::3, ::-1] + 0.5) * (far - corner) / mask.shape[::-1]
        nearest = np.linalg.norm(points[:, None] - own, axis=2).min(1)
        near: Array = nearest < 0.05 * np.sqrt(np.prod(far - corner))
        return near


def areas(boxes: Array) -> Array:
    area: Array = np.prod(np.clip(boxes[..., 2:] - boxes[..., :2], 0, None), axis=-1)
    return area


def box_iou(first: Array, second: Array) -> Array:
    """Intersection over union of each of `first` with each of `second`."""
    a, b = first.reshape(-1, 1, 4), second.reshape(1, -1, 4)
    shared = areas(
        np.concatenate([np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:])], -1)
    )
    overlap: Array = shared / np.maximum(areas(a) + areas(b) - shared, 1e-9)
    return overlap

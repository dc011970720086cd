"""Following animals from frame to frame, by where they are and what they look like."""

from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel
from scipy.optimize import linear_sum_assignment

from herdmark.arrays import Array
from herdmark.vision.detections import SURE, areas, box_iou
from herdmark.vision.view import Posture

PATIENCE_S = 6.0  # how long a hidden animal is waited for,
PATIENCE_FRAMES = 2  # unless frames are further apart than that
SPEED = 0.9  # the briskest walk, in her own sizes a second
SAME_COAT = 0.5  # a cosine that carries a track over a gap or a jump
CONTESTED_COAT = 0.6
OTHER_COAT = 0.2  # below this it is another animal, unless she has not moved at all
POSTURE_MEMORY_S = 1.3
EMBED_MOVING_S, EMBED_STILL_S = 3.0, 8.0  # how often a settled track is embedded
UNMOVED = 0.6  # an overlap of boxes
SETTLED, SETTLED_UNNAMED = 6, 20  # embeddings
LEARNING_S = 10.0  # after something new was last learned of her coat
SAME_LOOK = 0.85  # the overlap below which she may show some more of it
CROWDED = 0.3  # the overlap at which one box may be taken for another


class Expected(NamedTuple):
    """An open track. One that is settled can do without an embedding in the next frame."""

    track: int
    box: list[float]
    settled: bool


class TrackState(BaseModel):
    """What the tracker remembers of one animal, beside her coat."""

    format: Literal[2] = 2
    box: list[float]
    velocity: tuple[float, float] = (0.0, 0.0)
    seen_at: float
    missed: int = 0
    behaviours: list[float]
    directions: list[float]
    embedded: int = 1  # times
    embedded_at: float
    embedded_box: list[float]
    learned_at: float | None = None

    @classmethod
    def first(cls, box: Array, posture: Posture, offset_s: float) -> Self:
        return cls(
            box=box.tolist(),
            seen_at=offset_s,
            embedded_at=offset_s,
            embedded_box=box.tolist(),
            behaviours=posture.behaviours.astype(float).round(4).tolist(),
            directions=posture.directions.astype(float).round(4).tolist(),
        )

    def followed(self, box: Array, posture: Posture, offset_s: float, embedded: bool) -> Self:
        elapsed = max(offset_s - self.seen_at, 1e-3)
        memory = np.exp(-elapsed / POSTURE_MEMORY_S)
        smoothed = Posture(
            memory * self.posture.behaviours + (1 - memory) * posture.behaviours,
            memory * self.posture.directions + (1 - memory) * posture.directions,
        )
        state = self.first(box, smoothed, offset_s)
        state.embedded, state.learned_at = self.embedded + embedded, self.learned_at
        if not embedded:
            state.embedded_at, state.embedded_box = self.embedded_at, self.embedded_box
        moved = (_centres(box) - _centres(np.array(self.box))) / elapsed
        state.velocity = tuple((memory * np.array(self.velocity) + (1 - memory) * moved).tolist())
        return state

    def expected_box(self, offset_s: float) -> Array:
        box: Array = self.box + np.tile(self.velocity, 2) * min(offset_s - self.seen_at, 3.0)
        return box

    def expected(self, track: int, is_named: bool, offset_s: float) -> Expected:
        box = self.expected_box(offset_s)
        overlap = box_iou(box, np.array(self.embedded_box)).item()
        pause_s = EMBED_STILL_S if overlap >= UNMOVED else EMBED_MOVING_S
        # One glimpse of a flank, as she turns, may be all that she is later known by.
        if overlap < SAME_LOOK and self.learned_at is not None and offset_s - self.learned_at < LEARNING_S:
            pause_s = 0
        is_fresh = not self.missed and offset_s - self.embedded_at < pause_s
        settled = is_fresh and self.embedded >= (SETTLED if is_named else SETTLED_UNNAMED)
        return Expected(track, box.tolist(), settled)

    def is_lost(self, offset_s: float) -> bool:
        return self.missed >= PATIENCE_FRAMES and offset_s - self.seen_at > PATIENCE_S

    @property
    def posture(self) -> Posture:
        return Posture(np.array(self.behaviours), np.array(self.directions))


def unmistakable(expected: list[Expected], boxes: Array, scores: Array) -> dict[int, int]:
    """Box index → track, for a settled animal who is where expected, with no other to be taken for her."""
    overlap = box_iou(boxes, np.array([each.box for each in expected]))
    vanished = overlap.max(0, initial=0) < UNMOVED
    tracks = {}
    for box, track in np.argwhere(overlap >= UNMOVED).tolist():
        rival = max(
            np.delete(overlap[box], track).max(initial=0), np.delete(overlap[:, track], box).max(initial=0)
        )
        is_plain = overlap[box, track] - rival > CROWDED and not (overlap[box, vanished] > CROWDED).any()
        if is_plain and expected[track].settled and scores[box] >= SURE:
            tracks[box] = expected[track].track
    return tracks


def associate(states: list[TrackState], boxes: Array, alike: Array, offset_s: float) -> dict[int, int]:
    """Box index → track index. `alike` holds the cosine of each track's coat with each box's.

    In doubt a box gets no track: the gallery can mend a broken track, but a swapped one gives a wrong name.
    """
    if not states or not len(boxes):
        return {}
    last = np.array([state.box for state in states])
    expected = np.array([state.expected_box(offset_s) for state in states])
    elapsed = np.array([[offset_s - state.seen_at] for state in states])
    overlap = np.maximum(box_iou(last, boxes), box_iou(expected, boxes))
    size = np.sqrt(np.maximum(areas(last)[:, None], areas(boxes)))
    distance = np.linalg.norm(_centres(expected)[:, None] - _centres(boxes), axis=2) / size

    unbroken = (elapsed < 2.1) & np.where(alike > OTHER_COAT, overlap > 0.3, overlap > 0.85)
    recognised = (distance < np.minimum(0.4 + SPEED * elapsed, 2.0)) & (alike > SAME_COAT)
    worth = np.where(unbroken | recognised, 0.5 + overlap + 1.5 * alike - 0.3 * distance, 0)
    pairs = [
        pair for pair in zip(*linear_sum_assignment(worth, maximize=True), strict=True) if worth[pair] > 0
    ]
    # Where an animal has just vanished, a box may hold her as well, or her instead. Only the coat can tell.
    vanished = np.delete(overlap, [track for track, _ in pairs], axis=0)
    contested = vanished.max(0, initial=0) > CROWDED
    return {
        int(box): int(track)
        for track, box in pairs
        if not contested[box] or alike[track, box] > CONTESTED_COAT
    }


def _centres(boxes: Array) -> Array:
    centres: Array = (boxes[..., :2] + boxes[..., 2:]) / 2
    return centres

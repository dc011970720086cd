"""Matching among like views, after section 2.6 of the coat paper.

The paper lets the k = √m nearest of the m like references vote. With five references an animal, or fifty of
one and two of another, a vote is won by numbers. So each animal is scored on her own √m nearest instead, and
references from unlike views count for less rather than for nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from herdmark.arrays import Array
from herdmark.gallery.calibration import NAMING_CONFIDENCE, Calibration, strangers_beside
from herdmark.gallery.similarity import likeness
from herdmark.vision.view import BEHAVIOURS, View, angle_between

HALF_WINDOW = 45.0
UNLIKE_PENALTY = 0.05
SHARPNESS = 14.0
UNSEEN = -5.0  # the likeness of a reference that may not be used
IN_ONE_PASS = 24  # looks. Reading the pool is most of a search, but each look needs a row as long as it.
CODES = {None: 0, "unknown": 0, "standing": 1, "lying": 2, "left": 1, "right": 2}


@dataclass(frozen=True)
class Gallery:
    """References, one to a place in each array. Their embeddings stay in a pool that may hold others too."""

    ids: Array
    animals: Array
    tracks: Array  # the track that taught it, or 0
    views: Array  # as `coded` gives them
    rows: Array  # of the pool
    pool: Array
    calibration: Calibration

    @cached_property
    def herd(self) -> Array:
        """The animals, in the order of every score."""
        return np.unique(self.animals)

    def embeddings(self, which: Array) -> Array:
        chosen: Array = self.pool[self.rows[which]]
        return chosen

    def likeness(self, embeddings: Array) -> Array:
        """To each reference."""
        return likeness(embeddings.astype(self.pool.dtype), self.pool).take(self.rows, -1)

    def evidence(self, embedding: Array, view: View) -> Array:
        return self.calibration.evidence(self.scores(embedding, view))

    def evidence_of_each(self, embeddings: Array, views: Sequence[View], apart_from_track: int = -1) -> Array:
        """In one pass over the pool. A track is never evidence for itself."""
        return self.calibration.evidence(self._scores(embeddings, views, apart_from_track))

    def scores(self, embedding: Array, view: View) -> Array:
        """A score for each of the herd."""
        scores: Array = self._scores(embedding[None], [view], -1)[0]
        return scores

    def like(self, view: View) -> Array:
        """References of her behaviour within ±45°, widened to m_min. What is unknown contradicts nothing."""
        behaviours, sides, orientations = self.views
        same = np.ones(len(self.ids), bool)
        for theirs, hers in ((behaviours, CODES[view.behaviour]), (sides, CODES[view.side])):
            if hers:
                same &= (theirs == hers) | (theirs == 0)
        if view.orientation is None or not same.any():
            return same
        apart = np.fmax(angle_between(orientations, view.orientation), 0)
        fewest = min(max(1, round(len(self.ids) / 16 / len(BEHAVIOURS))), same.sum())  # equation 6
        like: Array = same & (apart <= max(HALF_WINDOW, np.partition(apart[same], fewest - 1)[fewest - 1]))
        return like

    def may_name_others_than(self, animals: Array, embeddings: Array) -> Array:
        """For each look. It is quicker than scoring the herd: nobody scores above her nearest reference."""
        nearest = np.zeros(len(animals))
        for some in (slice(first, first + IN_ONE_PASS) for first in range(0, len(animals), IN_ONE_PASS)):
            others = self.animals != animals[some, None]
            nearest[some] = self.likeness(embeddings[some]).max(1, initial=UNSEEN, where=others)
        log_odds = self.calibration.evidence(nearest) - np.log(strangers_beside(len(self.herd)))
        may: Array = expit(log_odds) >= NAMING_CONFIDENCE
        return may

    def has_seen(self, animal: int, view: View, degrees: float, apart_from_track: int) -> bool:
        """Whether one of her references is known to be from this view."""
        behaviours, _, orientations = self.views[
            :, (self.animals == animal) & (self.tracks != apart_from_track)
        ]
        near = view.orientation is not None and angle_between(orientations, view.orientation) <= degrees
        return bool(((behaviours == CODES[view.behaviour]) & near).any())

    def _scores(self, embeddings: Array, views: Sequence[View], apart_from_track: int) -> Array:
        scores = np.zeros((len(views), len(self.herd)))
        if not len(self.ids):
            return scores
        places, filled = self._places
        usable = filled & (self.tracks != apart_from_track)[places]
        for row, (alike, view) in enumerate(zip(self.likeness(embeddings), views, strict=True)):
            like = self.like(view)
            own = np.where(usable, (alike - np.float32(UNLIKE_PENALTY) * ~like)[places], UNSEEN)
            neighbours = np.sqrt((like[places] & usable).sum(1)).round().clip(1).astype(int)
            nearest = np.sort(own)[:, ::-1][:, : neighbours.max()].astype(float)
            sums = np.exp(SHARPNESS * nearest).cumsum(1)[np.arange(len(own)), neighbours - 1]
            scores[row] = np.log(sums / neighbours) / SHARPNESS
        return scores

    @cached_property
    def _places(self) -> tuple[Array, Array]:
        """A row for each animal, with the places of her references, and how far the row is filled."""
        counts = np.unique(self.animals, return_counts=True)[1]
        filled = np.arange(counts.max()) < counts[:, None]
        places = np.zeros(filled.shape, int)
        places[filled] = np.argsort(self.animals, kind="stable")
        return places, filled


def coded(views: Sequence[View]) -> Array:
    """Three rows: behaviours and sides, with 0 for unknown, and orientations, with NaN."""
    codes = ((CODES[view.behaviour], CODES[view.side], view.orientation) for view in views)
    return np.fromiter(codes, (np.float32, 3), len(views)).T.copy()


def gallery_of(animals: Array, embeddings: Array, views: list[View], calibration: Calibration) -> Gallery:
    """A gallery that is not stored, from embeddings as the network gives them."""
    rows = np.arange(len(animals))
    return Gallery(rows, animals, np.zeros_like(rows), coded(views), rows, embeddings[:, 0], calibration)

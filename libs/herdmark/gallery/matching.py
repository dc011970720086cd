"""Matching among like views, after section 2.6 of the coat paper.

The paper lets the k = √m nearest of the m like references vote. With five references an animal, or fifty of
one and two of another, a vote is won by numbers. So each animal is scored on her own √m nearest instead, and
references from unlike views count for less rather than for nothing.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from herdmark.arrays import Array
from herdmark.gallery.calibration import Calibration
from herdmark.gallery.similarity import likeness
from herdmark.vision.view import BEHAVIOURS, View, angle_between

HALF_WINDOW = 45.0
UNLIKE_PENALTY = 0.05
SHARPNESS = 14.0


@dataclass(frozen=True)
class Gallery:
    """References, one to a row of each array."""

    ids: Array
    animals: Array
    tracks: Array  # the track that taught it, or 0
    embeddings: Array
    views: list[View]
    calibration: Calibration

    @cached_property
    def herd(self) -> Array:
        """The animals, in the order of every score."""
        return np.unique(self.animals)

    def evidence(self, embedding: Array, view: View, apart_from_track: int | None = None) -> Array:
        return self.calibration.evidence(self.scores(embedding, view, apart_from_track))

    def scores(self, embedding: Array, view: View, apart_from_track: int | None = None) -> Array:
        """A score for each of the herd. A track is never evidence for itself."""
        if not len(self.ids):
            return np.zeros(0)
        usable, like = self.tracks != apart_from_track, self.like(view)
        alike = likeness(embedding, self.embeddings) - UNLIKE_PENALTY * ~like
        weights = np.where(usable, np.exp(SHARPNESS * alike.astype(float)), 0)
        neighbours = np.sqrt(np.bincount(self._column, like & usable)).round().clip(1)
        order = np.lexsort((-weights, self._column))
        column = self._column[order]
        nearest = np.arange(len(order)) - np.searchsorted(column, column) < neighbours[column]
        mean = np.bincount(column, weights[order] * nearest) / neighbours
        scores: Array = np.log(mean.clip(1e-30)) / SHARPNESS
        return scores

    def like(self, view: View) -> Array:
        """References of her behaviour within ±45°, widened to m_min. What is unknown contradicts nothing."""
        behaviours, sides, orientations = self._views
        same = np.ones(len(self.ids), bool)
        if view.behaviour != "unknown":
            same &= (behaviours == view.behaviour) | (behaviours == "unknown")
        if view.side:
            same &= (sides == view.side) | (sides == "")
        if view.orientation is None or not same.any():
            return same
        apart = np.nan_to_num(angle_between(orientations, view.orientation))
        fewest = max(1, round(len(self.ids) / 16 / len(BEHAVIOURS)))  # equation 6
        like: Array = same & (apart <= max(HALF_WINDOW, np.sort(apart[same])[:fewest][-1]))
        return like

    @cached_property
    def _column(self) -> Array:
        return np.searchsorted(self.herd, self.animals)

    @cached_property
    def _views(self) -> tuple[Array, Array, Array]:
        return (
            np.array([view.behaviour for view in self.views]),
            np.array([view.side or "" for view in self.views]),
            np.array([view.orientation for view in self.views], float),
        )


def gallery_of(animals: Array, embeddings: Array, views: list[View], calibration: Calibration) -> Gallery:
    """A gallery that is not stored, from embeddings as the network gives them."""
    rows = np.arange(len(animals))
    return Gallery(rows, animals, np.zeros_like(rows), embeddings[:, 0], views, calibration)

"""An embedding model's merit on a few known animals, and its calibration on them."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import BaseModel

from herdmark.arrays import Array
from herdmark.coat.batches import Portrait
from herdmark.gallery.calibration import NAMING_CONFIDENCE, Calibration, confidences
from herdmark.gallery.matching import gallery_of
from herdmark.vision.view import View

MIN_ANIMALS, MIN_PICTURES = 3, 3  # of each
DRAWS, REFERENCES, QUERIES = 6, 3, 20  # Few references, because with many every model looks perfect.
STRANGER_RATES = np.linspace(0.01, 0.1, 10)
START_ANIMALS = 4  # as many as the starting weights' calibration counts for
NEUTRAL = Calibration(slope=1, offset=0, too_plain=1)  # To it, no coat is too plain.


class Showing(BaseModel):
    merit: float
    named: float  # correctly, at the default threshold
    strangers: float  # who are named at it


def is_enough(portraits: list[Portrait]) -> bool:
    return sum(n >= MIN_PICTURES for n in Counter(p.animal for p in portraits).values()) >= MIN_ANIMALS


@dataclass(frozen=True)
class Trials:
    """A stranger is the same query with her own animal left out."""

    scores: Array  # queries × animals
    own: Array
    patterned: Array  # of each query

    @classmethod
    def of(cls, names: Array, views: list[View], embeddings: Array, calibration: Calibration | None) -> Self:
        animals, rng = np.unique(names, return_inverse=True)[1], np.random.default_rng(0)
        own_rows = [np.flatnonzero(animals == animal) for animal in range(animals.max() + 1)]
        calibration, rows = calibration or NEUTRAL, []
        for _ in range(max(1, min(DRAWS, 300 // len(own_rows)))):
            parts = [
                np.split(rng.permutation(own), [min(REFERENCES, (len(own) + 1) // 2)]) for own in own_rows
            ]
            known = np.concatenate([references for references, _ in parts])
            gallery = gallery_of(animals[known], embeddings[known], [views[n] for n in known], calibration)
            rows += [
                (
                    gallery.scores(embeddings[n], views[n]),
                    gallery.herd == animals[n],
                    calibration.has_pattern(embeddings[n]),
                )
                for n in np.concatenate([queries[:QUERIES] for _, queries in parts])
            ]
        return cls(*map(np.array, zip(*rows, strict=True)))

    @property
    def merit(self) -> float:
        """The share named correctly, over the thresholds that let 1% to 10% of strangers through."""
        theirs, others = self.scores[self.own], np.where(self.own, -np.inf, self.scores).max(1)
        thresholds = np.quantile(np.where(self.patterned, others, others.min()), 1 - STRANGER_RATES)
        return float((self.patterned & (theirs > others) & (theirs > thresholds[:, None])).mean())

    def showing(self, calibration: Calibration) -> Showing:
        evidence = calibration.evidence(self.scores)
        hers = confidences(evidence)[self.own]
        others = confidences(evidence[~self.own].reshape(len(evidence), -1)).max(1)
        named, strangers = (
            (self.patterned & (chance >= NAMING_CONFIDENCE)).mean() for chance in (hers, others)
        )
        return Showing(merit=self.merit, named=named, strangers=strangers)

    def calibrated(self, start: Calibration | None) -> Calibration:
        """Each query is tried twice as herself and once as a stranger, the prior that matching assumes."""
        kept = self.patterned | ~self.patterned.any()
        scores, own = self.scores[kept], self.own[kept]
        left_out, too_plain = np.where(own, scores.min(), scores), (start or NEUTRAL).too_plain
        fitted = Calibration.fitted(
            np.vstack([scores, scores, left_out]), np.vstack([own, own, own & False]), too_plain
        )
        if start is None:
            return fitted
        # A handful of animals may hold no two that look alike, and the fit would then be far too trusting.
        weights = (own.shape[1], START_ANIMALS)
        slope, offset = np.average([(each.slope, each.offset) for each in (fitted, start)], 0, weights).round(
            2
        )
        return Calibration(slope=slope, offset=offset, too_plain=too_plain)

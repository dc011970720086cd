"""A coat model's merit with no labels: crops of one track are one animal, and two in one frame are not."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Self

import numpy as np

from herdmark.adapt.domain import Domain, Glimpse, pairs_of, rows_by
from herdmark.adapt.views import LIKE, code_of
from herdmark.arrays import Array
from herdmark.evaluation.herds import STRANGER_RATES, Showing
from herdmark.gallery.calibration import NAMING_CONFIDENCE, Calibration, confidences
from herdmark.gallery.similarity import likeness, plainness

MIN_TRACKS = 10  # with a pair of crops; and as many meetings of two tracks
MAX_TRACKS, HELD_OUT = 300, 0.2
MISTAKEN = 0.002  # of the pairs of two animals may be alike enough to be named as one


@dataclass(frozen=True)
class Pairs:
    """Rows, two by two. All are of like views, or a model would do well that only told views apart."""

    same: Array
    different: Array
    is_enough: bool

    @classmethod
    def among(cls, tracks: Array, apart: Array, views: Array) -> Self:
        rows = rows_by(tracks)
        same = pairs_of(pair for own in rows.values() for pair in combinations(own, 2))
        different = pairs_of(
            pair for one, other in apart.tolist() for pair in product(rows.get(one, ()), rows.get(other, ()))
        )
        same, different = (some[LIKE[views[some[:, 0]], views[some[:, 1]]]] for some in (same, different))
        enough = all(len(np.unique(tracks[some], axis=0)) >= MIN_TRACKS for some in (same, different))
        return cls(same, different, enough)

    @classmethod
    def in_domain(cls, domain: Domain) -> Self:
        return cls.among(domain.tracks, domain.apart, domain.views)

    @classmethod
    def of(cls, glimpses: Sequence[Glimpse]) -> Self:
        apart = pairs_of({(min(g.track, other), max(g.track, other)) for g in glimpses for other in g.others})
        views = np.array([code_of(glimpse.view) for glimpse in glimpses], int)
        return cls.among(np.array([glimpse.track for glimpse in glimpses], int), apart, views)

    def showing(self, embeddings: Array, calibration: Calibration) -> Showing:
        """Its merit is the share of one animal's pairs that are liker than 90% to 99% of two animals'."""
        same, different = self._scores(embeddings, calibration)
        merit = (same > np.quantile(different, 1 - STRANGER_RATES)[:, None]).mean()
        named, strangers = (
            (confidences(calibration.evidence(scores)[:, None]) >= NAMING_CONFIDENCE).mean()
            for scores in (same, different)
        )
        return Showing(merit=merit, named=named, strangers=strangers)

    def cautious(self, embeddings: Array, calibration: Calibration) -> Calibration:
        """Made stricter if two animals look more alike on this farm than those it was fitted on."""
        likest = np.quantile(self._scores(embeddings, calibration)[1], 1 - MISTAKEN)
        chance = confidences(calibration.evidence(np.array([likest])))[0].clip(1e-9, 1 - 1e-9)
        excess = np.log(chance / (1 - chance) * (1 - NAMING_CONFIDENCE) / NAMING_CONFIDENCE)
        return calibration.model_copy(update={"offset": round(calibration.offset - max(0, float(excess)), 2)})

    def _scores(self, embeddings: Array, calibration: Calibration) -> tuple[Array, Array]:
        patterned = plainness(embeddings) < calibration.too_plain
        alike = np.where(patterned[:, None], likeness(embeddings, embeddings[:, 0]), -1)
        return alike[*self.same.T], alike[*self.different.T]


def newest(tracks: Sequence[int], most: int = MAX_TRACKS) -> list[int]:
    """Those that the gate gets. They are an unbroken run, so many of them have met."""
    distinct = sorted(set(tracks))
    count = min(most, max(round(HELD_OUT * len(distinct)), min(4 * MIN_TRACKS, len(distinct) // 2)))
    return distinct[len(distinct) - count :]

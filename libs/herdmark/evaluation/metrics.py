"""Closed-set and open-set accuracy. Intervals are over animals, whose pictures are not independent."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product

import numpy as np
from pydantic import BaseModel, Field
from sklearn.metrics import average_precision_score

from herdmark.arrays import Array
from herdmark.frames.files import natural_order
from herdmark.gallery.calibration import NAMING_CONFIDENCE, Calibration, confidences
from herdmark.gallery.matching import gallery_of
from herdmark.gallery.similarity import likeness
from herdmark.vision.view import View

RESAMPLES = 1000
FOLDS = 3
CONFUSIONS = 6
THRESHOLDS = (0.1, 0.3, 0.5, 0.7, 0.8, NAMING_CONFIDENCE, 0.95, 0.98, 0.99, 0.999)
BIN_EDGES = (0.1, 0.3, 0.5, 0.7, 0.9, 0.98)


class Figure(BaseModel):
    value: float
    low: float  # of the 95% interval
    high: float


class OperatingPoint(BaseModel):
    threshold: float
    named_correctly: Figure  # of the enrolled animals' queries
    named_wrongly: Figure
    strangers_named: Figure


class Bin(BaseModel):
    confidence: float
    accuracy: float
    trials: int


class Group(BaseModel):
    queries: int
    rank1: Figure


class Confusion(BaseModel):
    animal: str
    taken_for: str
    queries: int
    query: int = Field(exclude=True)  # one of them, and the references nearest to it
    own_reference: int = Field(exclude=True)
    other_reference: int = Field(exclude=True)


class Evaluation(BaseModel):
    animals: int
    references: int
    queries: int
    rank: dict[int, Figure]
    mean_average_precision: Figure
    default: OperatingPoint
    open_set: list[OperatingPoint]
    calibration_error: Figure
    calibration: list[Bin]
    by_behaviour: dict[str, Group]
    by_orientation: dict[str, Group]
    by_light: dict[str, Group]
    confused: list[Confusion]


@dataclass(frozen=True)
class Embedded:
    animals: Array
    embeddings: Array
    views: list[View]
    pictures: list[bytes] = field(default_factory=list)  # JPEG, for people to look at
    lights: Array | None = None
    faulty: Array | None = None  # too poor to be named


def evaluate(
    references: Embedded, queries: Embedded, calibration: Calibration, evidence: Array | None = None
) -> Evaluation:
    """A query whose animal has no reference is a stranger throughout."""
    gallery = gallery_of(references.animals, references.embeddings, references.views, calibration)
    if evidence is None:
        evidence = np.array(list(map(gallery.evidence, queries.embeddings, queries.views)))
    own = queries.animals[:, None] == gallery.herd
    known = own.any(1)
    closed = _Resampler(queries.animals[known])
    ranks = (evidence[known] >= evidence[own][:, None]).sum(1)
    precisions = [
        average_precision_score(references.animals == animal, gallery.likeness(embedding))
        for animal, embedding in zip(queries.animals[known], queries.embeddings[known], strict=True)
    ]

    # Each third of the herd takes a turn at being strangers, so every query is tried three times.
    turns = [np.arange(len(gallery.herd)) % FOLDS != fold for fold in range(FOLDS)]
    chances = [confidences(evidence[:, kept]) for kept in turns]
    confidence = np.concatenate([chance.max(1) for chance in chances])
    right = np.concatenate(
        [own[:, k][np.arange(len(own)), c.argmax(1)] for k, c in zip(turns, chances, strict=True)]
    )
    enrolled = np.concatenate([own[:, kept].any(1) for kept in turns])
    patterned = np.array([calibration.has_pattern(embedding) for embedding in queries.embeddings])
    patterned = np.tile(patterned if queries.faulty is None else patterned & ~queries.faulty, FOLDS)
    trials = _Resampler(np.tile(queries.animals, FOLDS))

    def point(threshold: float) -> OperatingPoint:
        named = patterned & (confidence >= threshold)
        return OperatingPoint(
            threshold=threshold,
            named_correctly=trials.share(named & right, enrolled),
            named_wrongly=trials.share(named & ~right, enrolled),
            strangers_named=trials.share(named, ~enrolled),
        )

    bins = [
        b
        for n in range(len(BIN_EDGES) + 1)
        if (b := patterned & (np.digitize(confidence, BIN_EDGES) == n)).any()
    ]
    gaps = [abs(trials.total((confidence - right) * b)) for b in bins]

    def grouped(name_of: Callable[[View], str]) -> dict[str, Group]:
        names = np.array([name_of(view) for view in queries.views])[known]
        return {
            name: Group(queries=(names == name).sum(), rank1=closed.share(ranks == 1, names == name))
            for name in sorted(set(names.tolist()), key=natural_order)
        }

    return Evaluation(
        animals=len(gallery.herd),
        references=len(references.animals),
        queries=len(queries.animals),
        rank={n: closed.share(ranks <= n) for n in range(1, 6)},
        mean_average_precision=closed.share(np.array(precisions)),
        default=point(NAMING_CONFIDENCE),
        open_set=[point(threshold) for threshold in THRESHOLDS],
        calibration_error=trials.ratio(np.sum(gaps, axis=0), trials.total(patterned)),
        calibration=[
            Bin(confidence=confidence[b].mean(), accuracy=right[b].mean(), trials=b.sum()) for b in bins
        ],
        by_behaviour=grouped(lambda view: "_".join(filter(None, (view.behaviour, view.side)))),
        by_orientation=grouped(
            lambda v: "unknown" if v.orientation is None else f"{round(v.orientation / 45) % 8 * 45}°"
        ),
        by_light=_across_lights(references, queries, calibration),
        confused=_confused(
            references, queries, np.where(known, gallery.herd[evidence.argmax(1)], queries.animals)
        ),
    )


def _across_lights(references: Embedded, queries: Embedded, calibration: Calibration) -> dict[str, Group]:
    """From the references in one light alone to the queries in each."""
    groups: dict[str, Group] = {}
    if references.lights is None or queries.lights is None:
        return groups
    for enrolled, asked in product(
        *(sorted(set(lights) - {""}) for lights in (references.lights, queries.lights))
    ):
        known = np.flatnonzero(references.lights == enrolled)
        views = [references.views[row] for row in known]
        gallery = gallery_of(references.animals[known], references.embeddings[known], views, calibration)
        if len(rows := np.flatnonzero((queries.lights == asked) & np.isin(queries.animals, gallery.herd))):
            best = [gallery.scores(queries.embeddings[row], queries.views[row]).argmax() for row in rows]
            right = _Resampler(queries.animals[rows]).share(gallery.herd[best] == queries.animals[rows])
            groups[f"{enrolled} to {asked}"] = Group(queries=len(rows), rank1=right)
    return groups


def _confused(references: Embedded, queries: Embedded, best: Array) -> list[Confusion]:
    def nearest(query: int, animal: str) -> int:
        alike = likeness(queries.embeddings[query], references.embeddings[:, 0])
        return int(np.where(references.animals == animal, alike, -np.inf).argmax())

    mistakes = {
        int(n): (str(queries.animals[n]), str(best[n])) for n in np.flatnonzero(best != queries.animals)
    }
    example = {pair: query for query, pair in mistakes.items()}
    return [
        Confusion(
            animal=pair[0],
            taken_for=pair[1],
            queries=count,
            query=example[pair],
            own_reference=nearest(example[pair], pair[0]),
            other_reference=nearest(example[pair], pair[1]),
        )
        for pair, count in Counter(mistakes.values()).most_common(CONFUSIONS)
    ]


class _Resampler:
    """The bootstrap, drawing whole animals."""

    def __init__(self, animals: Array) -> None:
        herd, self._column = np.unique(animals, return_inverse=True)
        drawn = np.random.default_rng(0).multinomial(len(herd), np.full(len(herd), 1 / len(herd)), RESAMPLES)
        self._weights = np.vstack([np.ones(len(herd)), drawn])  # The first row is the data as it is.

    def share(self, values: Array, among: Array | None = None) -> Figure:
        counted = np.ones(len(values)) if among is None else among
        return self.ratio(self.total(values * counted), self.total(counted))

    @staticmethod
    def ratio(amounts: Array, per: Array) -> Figure:
        ratios = amounts / per.clip(1)
        low, high = np.quantile(ratios[1:], [0.025, 0.975])
        return Figure(value=round(ratios[0], 4), low=round(low, 4), high=round(high, 4))

    def total(self, values: Array) -> Array:
        """In the data, and in each resampling of it."""
        totals: Array = self._weights @ np.bincount(self._column, values)
        return totals

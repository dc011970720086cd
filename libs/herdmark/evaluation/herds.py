"""A coat model's merit on a few known animals, and its calibration on them."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from herdmark.arrays import Array
from herdmark.coat.batches import Portrait
from herdmark.gallery.calibration import NAMING_CONFIDENCE, Calibration, confidences
from herdmark.gallery.matching import gallery_of

MIN_ANIMALS, MIN_PICTURES = 3, 3  # of each
DRAWS, REFERENCES, QUERIES = 6, 3, 20  # Few references, because with many every model looks perfect.
STRANGER_RATES = np.linspace(0.01, 0.1, 10)


def is_enough(portraits: list[Portrait]) -> bool:
    return sum(n >= MIN_PICTURES for n in Counter(p.animal for p in portraits).values()) >= MIN_ANIMALS


def trials(
    portraits: list[Portrait], embeddings: Array, calibration: Calibration
) -> tuple[Array, Array, Array]:
    """Queries × animals: the scores, and which is her own. And whether each query has a pattern."""
    rows = list(_trials(portraits, embeddings, calibration))
    scores, own, patterned = (np.array(column) for column in zip(*rows, strict=True))
    return scores, own, patterned


def merit(scores: Array, own: Array, patterned: Array) -> float:
    """The share named correctly, over the thresholds that let 1% to 10% of strangers through.

    A stranger is the same query with her own animal left out.
    """
    theirs, others = scores[own], np.where(own, -np.inf, scores).max(1)
    thresholds = np.quantile(np.where(patterned, others, others.min()), 1 - STRANGER_RATES)
    return float((patterned & (theirs > others) & (theirs > thresholds[:, None])).mean())


def named(scores: Array, own: Array, patterned: Array, calibration: Calibration) -> tuple[float, float]:
    """At the default threshold: the share named correctly, and the share of strangers named."""
    hers = confidences(calibration.evidence(scores))[own]
    others = confidences(calibration.evidence(scores[~own].reshape(len(own), -1))).max(1)
    right, strangers = (
        float((patterned & (chance >= NAMING_CONFIDENCE)).mean()) for chance in (hers, others)
    )
    return right, strangers


def _trials(
    portraits: list[Portrait], embeddings: Array, calibration: Calibration
) -> Iterator[tuple[Array, Array, bool]]:
    animals, rng = np.unique([p.animal for p in portraits], return_inverse=True)[1], np.random.default_rng(0)
    own_rows = [np.flatnonzero(animals == animal) for animal in range(animals.max() + 1)]
    for _ in range(max(1, min(DRAWS, 300 // len(own_rows)))):
        parts = [
            np.split(rng.permutation(rows), [min(REFERENCES, (len(rows) + 1) // 2)]) for rows in own_rows
        ]
        known = np.concatenate([references for references, _ in parts])
        gallery = gallery_of(
            animals[known], embeddings[known], [portraits[n].view for n in known], calibration
        )
        for n in np.concatenate([queries[:QUERIES] for _, queries in parts]):
            embedding = embeddings[n]
            yield (
                gallery.scores(embedding, portraits[n].view),
                gallery.herd == animals[n],
                calibration.has_pattern(embedding),
            )


def calibrated(scores: Array, own: Array, too_plain: float) -> Calibration:
    """Each query is tried twice as herself and once as a stranger, the prior that matching assumes."""
    left_out = np.where(own, scores.min(), scores)
    return Calibration.fitted(
        np.vstack([scores, scores, left_out]), np.vstack([own, own, own & False]), too_plain
    )

"""HyPASS-SC: a target's eps is the one that best clusters known animals with as many shots each."""

import numpy as np
from scipy.sparse import csr_array
from sklearn.metrics import adjusted_rand_score

from herdmark.adapt.clustering import clustered
from herdmark.adapt.domain import NONE, rows_by
from herdmark.arrays import Array

CANDIDATES = np.linspace(0.35, 0.65, 7).round(2)
GIANT_ANIMALS, GIANT_SHARE = 4, 0.1  # A cluster that is larger than both is no one animal.
MOST_PICTURES, MOST_SHOTS = 1500, 150  # Past k times a few, more shots change no neighbourhood.


def shots_per_animal(distances: csr_array, herd_size: int) -> int:
    """With no herd size, a cluster is taken for an animal."""
    if herd_size:
        return max(2, round(distances.shape[0] / herd_size))
    sizes = [len(rows) for rows in rows_by(clustered(distances, float(np.median(CANDIDATES)))).values()]
    return round(float(np.mean(sizes))) if sizes else 2


def resampled(animals: Array, shots: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Rows that give each animal so many shots, and which of them are repeats, to be augmented."""
    shots = min(shots, MOST_SHOTS)
    herd = list(rows_by(animals).values())[: MOST_PICTURES // shots]
    rows = np.concatenate([np.resize(rng.permutation(own), shots) for own in herd])
    return rows, np.concatenate([np.arange(shots) >= len(own) for own in herd])


def best_eps(distances: csr_array, animals: Array) -> float:
    """By the adjusted Rand index. Of equals, the middle one."""

    def merit(eps: float) -> float:
        clusters = clustered(distances, eps)
        alone = -1 - np.arange(len(clusters))
        return float(adjusted_rand_score(animals, np.where(clusters == NONE, alone, clusters)))

    merits = np.array([merit(eps) for eps in CANDIDATES])
    best = CANDIDATES[merits == merits.max()]
    return float(best[len(best) // 2])


def without_a_giant(distances: csr_array, eps: float, shots: int) -> float:
    """A source that is easier than the target asks for an eps at which the target's clusters run together."""
    too_many = max(GIANT_ANIMALS * shots, GIANT_SHARE * distances.shape[0])
    for smaller in CANDIDATES[eps >= CANDIDATES][::-1]:
        if max(map(len, rows_by(clustered(distances, smaller)).values()), default=0) <= too_many:
            break
    return float(smaller)

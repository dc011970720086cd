"""Comparing embeddings.

An embedding is a unit vector followed by a plainness. A query has a row for each way round that the animal
may be; a reference keeps the first.
"""

import numpy as np

from herdmark.arrays import Array


def cosine(queries: Array, references: Array) -> Array:
    """How alike they look: (… × ways × d) and (m × d) → … × m."""
    products = queries.reshape(-1, queries.shape[-1])[:, :-1] @ references[:, :-1].T  # in one pass
    alike: Array = products.reshape(*queries.shape[:-1], len(references)).max(-2)
    return alike


def likeness(queries: Array, references: Array) -> Array:
    """How much their looking alike proves."""
    proof: Array = cosine(queries, references) - (plainness(queries)[..., None] + references[:, -1]) / 2
    return proof


def plainness(queries: Array) -> Array:
    mean: Array = queries[..., -1].mean(-1)
    return mean


def most_varied(embeddings: Array, limit: int, protected: Array) -> Array:
    """Indices of the references to keep: the protected, and then always the one least like those kept."""
    vectors = embeddings[:, :-1]
    kept = list(np.flatnonzero(protected))
    nearest = np.where(protected, np.inf, (vectors @ vectors[kept].T).max(1, initial=-1))
    while len(kept) < min(limit, len(vectors)):
        kept.append(nearest.argmin())
        nearest = np.maximum(nearest, vectors @ vectors[kept[-1]])
        nearest[kept[-1]] = np.inf
    return np.sort(np.array(kept, int))

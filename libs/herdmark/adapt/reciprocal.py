"""The Jaccard distance between k-reciprocal encodings (Zhong et al., 2017), for near pairs only.

Every matrix here is sparse, so memory grows with the number of crops and not with its square.
"""

import numpy as np
import torch
from scipy.sparse import csr_array

from herdmark.adapt.views import LIKE
from herdmark.arrays import Array

K, EXPANSION = 30, 6
BLOCK = 2**23  # numbers that are worked on at once
UNLIKE = 10.0  # more than any two cosines differ by


def reciprocal_distances(vectors: Array, views: Array | None = None, k: int = K) -> csr_array:
    """`vectors` is n × ways × d. With `views`, only like views are neighbours."""
    nearest, usable = _nearest(vectors, views, min(k, len(vectors)))

    def among(count: int) -> csr_array:
        rows, places = np.nonzero(usable[:, :count])
        return _sparse(np.ones(len(rows), np.float32), rows, nearest[rows, places], len(vectors))

    neighbours = among(k)
    rows, columns = _expanded(_mutual(neighbours), _mutual(among(k // 2 + 1))).nonzero()
    weights = np.exp(2 * _cosines(vectors, rows, columns) - 2)
    encodings = _shares(among(EXPANSION)) @ _shares(_sparse(weights, rows, columns, len(vectors)))
    encodings.sort_indices()

    rows, columns = (neighbours + neighbours.T).nonzero()
    rows, columns = rows[rows < columns], columns[rows < columns]
    common = np.zeros(len(rows), np.float32)
    for some in _blocks(len(rows), encodings.nnz // len(vectors)):
        common[some] = encodings[rows[some]].minimum(encodings[columns[some]]).sum(1)
    # Never quite 0, which a sparse matrix would take for no pair at all.
    above = _sparse((1 - common / (2 - common)).clip(1e-6), rows, columns, len(vectors))
    return above + above.T


def _nearest(vectors: Array, views: Array | None, k: int) -> tuple[Array, Array]:
    """For each, itself and then its neighbours; and which of those are of a like view."""
    everyone, count = torch.from_numpy(vectors), len(vectors)
    references = everyone[:, 0].contiguous().T
    unlike = None if views is None else torch.from_numpy(~LIKE[:, views])
    nearest, usable = np.zeros((count, k), np.int32), np.zeros((count, k), bool)
    for some in _blocks(count, count):
        alike = (everyone[some] @ references).amax(1)
        if views is not None and unlike is not None:
            alike.masked_fill_(unlike[views[some]], -UNLIKE)
        alike.diagonal(some.start).fill_(UNLIKE)
        best = alike.topk(k)
        nearest[some], usable[some] = best.indices.numpy(), best.values.numpy() > -UNLIKE
    return nearest, usable


def _mutual(neighbours: csr_array) -> csr_array:
    return neighbours * neighbours.T


def _expanded(mutual: csr_array, closest: csr_array) -> csr_array:
    """Each takes in the closest of her neighbours' neighbours, if two thirds of those are her own."""
    shared = ((mutual @ closest.T) * mutual).tocoo()
    kept = shared.data > 2 / 3 * closest.sum(1)[shared.col]
    return mutual + _sparse(shared.data[kept], shared.row[kept], shared.col[kept], mutual.shape[0]) @ closest


def _cosines(vectors: Array, rows: Array, columns: Array) -> Array:
    blocks = _blocks(len(rows), vectors[0].size)
    return np.concatenate(
        [np.einsum("nwd,nd->nw", vectors[rows[some]], vectors[columns[some], 0]).max(1) for some in blocks]
    )


def _shares(matrix: csr_array) -> csr_array:
    return csr_array(matrix / matrix.sum(1)[:, None])


def _sparse(values: Array, rows: Array, columns: Array, size: int) -> csr_array:
    return csr_array((values, (rows.astype(np.int32), columns.astype(np.int32))), shape=(size, size))


def _blocks(count: int, numbers_each: int) -> list[slice]:
    step = max(1, BLOCK // max(1, numbers_each))
    return [slice(first, first + step) for first in range(0, count, step)]

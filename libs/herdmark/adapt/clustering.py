"""Who is who among a farm's crops, as far as can be told with no labels."""

from collections import defaultdict

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import coo_array, csr_array, eye_array
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import DBSCAN
from sklearn.neighbors import sort_graph_by_row_values

from herdmark.adapt.domain import NONE, Domain, rows_by
from herdmark.arrays import Array

USUAL_EPS, MIN_CROPS = 0.6, 4


def clustered(distances: csr_array, eps: float) -> Array:
    """NONE for a crop that is in no cluster."""
    near = distances - distances * (distances > eps) + 1e-6 * eye_array(distances.shape[0], dtype=np.float32)
    graph = sort_graph_by_row_values(csr_array(near), warn_when_not_sorted=False)
    clusters: Array = DBSCAN(eps, min_samples=MIN_CROPS, metric="precomputed").fit_predict(graph)
    return clusters


def joined(clusters: Array, distances: csr_array, domain: Domain) -> Array:
    """Tracks stay whole, and join where they share a cluster, the most alike first.

    Two never join if they were seen together or people gave them two names, nor once there are as few
    identities as the herd has animals.
    """
    units = _units(domain)
    sizes, named = np.bincount(units), set(units[domain.animals != NONE].tolist())
    unit_of = {track: int(units[rows[0]]) for track, rows in rows_by(domain.tracks).items()}
    others: dict[int, set[int]] = defaultdict(set)
    for one, other in domain.apart.tolist():
        if one in unit_of and other in unit_of:
            others[unit_of[one]].add(unit_of[other])
            others[unit_of[other]].add(unit_of[one])

    animals = DisjointSet(range(len(sizes)))
    for pair in _links(clusters, distances, units, sizes).tolist():
        one, other = (animals[unit] for unit in pair)
        if animals.n_subsets <= domain.herd_size:
            break
        if one == other or {one, other} <= named or any(animals[unit] == other for unit in others[one]):
            continue
        animals.merge(one, other)
        others[animals[one]] = others.pop(one) | others.pop(other, set())
        if {one, other} & named:
            named.add(animals[one])
    identities = np.array([animals[unit] for unit in range(len(sizes))])[units]
    return np.where(np.bincount(identities)[identities] > 1, identities, NONE)


def _units(domain: Domain) -> Array:
    """The crops that are surely of one animal: of one track, or given one name."""
    groups = [*rows_by(domain.tracks).values(), *rows_by(domain.animals).values()]
    ends = np.hstack([np.zeros((2, 0), int), *([np.full_like(rows, rows[0]), rows] for rows in groups)])
    graph = coo_array((np.ones(ends.shape[1]), ends), shape=(len(domain), len(domain)))
    units: Array = connected_components(graph, directed=False)[1]
    return units


def _links(clusters: Array, distances: csr_array, units: Array, sizes: Array) -> Array:
    """Pairs of units that have neighbouring crops in one cluster, the most alike first."""
    pairs = distances.tocoo()
    one, other = units[pairs.row], units[pairs.col]
    kept = (clusters[pairs.row] == clusters[pairs.col]) & (clusters[pairs.row] != NONE) & (one < other)
    links = coo_array((1 - pairs.data[kept], (one[kept], other[kept])), shape=(len(sizes), len(sizes)))
    links.sum_duplicates()
    order = np.argsort(-links.data / (sizes[links.row] * sizes[links.col]), kind="stable")
    return np.column_stack([links.row, links.col])[order]

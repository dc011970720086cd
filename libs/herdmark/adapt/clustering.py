"""Who is who among a farm's crops, as far as can be told with no labels."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import coo_array, csr_array, eye_array, triu
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import DBSCAN
from sklearn.neighbors import sort_graph_by_row_values

from herdmark.adapt.domain import NONE, Domain, rows_by
from herdmark.adapt.views import ASPECTS
from herdmark.arrays import Array

USUAL_EPS, MIN_CROPS = 0.6, 4
# Of the ties within two groups, in the aspects that both show. One look-alike must not make one of two.
WEAKEST_TIE = 0.5


def clustered(distances: csr_array, eps: float) -> Array:
    """NONE for a crop that is in no cluster."""
    near = distances - distances * (distances > eps) + 1e-6 * eye_array(distances.shape[0], dtype=np.float32)
    graph = sort_graph_by_row_values(csr_array(near), warn_when_not_sorted=False)
    clusters: Array = DBSCAN(eps, min_samples=MIN_CROPS, metric="precomputed").fit_predict(graph)
    return clusters


def joined(clusters: Array, distances: csr_array, domain: Domain) -> Array:
    """Tracks stay whole, and join where they share a cluster, the most alike first.

    Two never join if they were seen together or people gave them two names.
    """
    units = _units(domain)
    sizes = np.bincount(units)
    pairs = distances.tocoo()
    kept = (clusters[pairs.row] == clusters[pairs.col]) & (clusters[pairs.row] != NONE)
    kept &= units[pairs.row] != units[pairs.col]
    rows, columns, alike = pairs.row[kept], pairs.col[kept], 1 - pairs.data[kept]
    by_aspect = coo_array(
        (alike, (units[rows], ASPECTS[domain.views[rows]])), (len(sizes), ASPECTS.max() + 1)
    )
    links, groups = _links(units[rows], units[columns], alike, sizes), list(map(_Group, by_aspect.toarray()))
    for unit in units[domain.animals != NONE]:
        groups[unit].is_named = True
    unit_of = {track: int(units[rows[0]]) for track, rows in rows_by(domain.tracks).items()}
    for one, other in domain.apart.tolist():
        if one in unit_of and other in unit_of:
            groups[unit_of[one]].met.add(unit_of[other])
            groups[unit_of[other]].met.add(unit_of[one])
    for one, other, strength in links:
        groups[one].ties[other] = groups[other].ties[one] = strength

    animals = DisjointSet(range(len(sizes)))
    for *pair, _ in links:
        one, other = sorted((animals[unit] for unit in pair), key=animals.subset_size)
        if one != other and groups[one].joins(groups[other], partial(animals.connected, other)):
            animals.merge(one, other)
            groups[one] = groups[other]
    identities = np.array([animals[unit] for unit in range(len(sizes))])[units]
    return np.where(np.bincount(identities)[identities] > 1, identities, NONE)


@dataclass
class _Group:
    """Units that are taken for one animal, and the units that they have met or resemble."""

    strengths: Array  # of all its ties, by aspect
    inner: float = 0  # of those among its own units
    is_named: bool = False
    met: set[int] = field(default_factory=set)
    ties: dict[int, float] = field(default_factory=dict)

    @property
    def inner_strengths(self) -> Array:
        return self.strengths * self.inner / (self.strengths.sum() or 1)

    def joins(self, other: Self, is_others: Callable[[int], bool]) -> bool:
        """If it may, `other` now stands for both."""
        if (self.is_named and other.is_named) or any(map(is_others, self.met)):
            return False
        between = 2 * sum(strength for unit, strength in self.ties.items() if is_others(unit))
        if between < WEAKEST_TIE * np.minimum(self.inner_strengths, other.inner_strengths).sum():
            return False
        other.strengths += self.strengths
        other.inner += self.inner + between
        other.is_named |= self.is_named
        other.met |= self.met
        other.ties |= {unit: other.ties.get(unit, 0) + strength for unit, strength in self.ties.items()}
        return True


def _units(domain: Domain) -> Array:
    """The crops that are surely of one animal: of one track, or given one name."""
    groups = [*rows_by(domain.tracks).values(), *rows_by(domain.animals).values()]
    ends = np.hstack([np.zeros((2, 0), int), *([np.full_like(rows, rows[0]), rows] for rows in groups)])
    graph = coo_array((np.ones(ends.shape[1]), ends), shape=(len(domain), len(domain)))
    units: Array = connected_components(graph, directed=False)[1]
    return units


def _links(ones: Array, others: Array, alike: Array, sizes: Array) -> list[tuple[int, int, float]]:
    """Each pair of units once, with the sum of their crops' likenesses; the most alike first."""
    links = triu(coo_array((alike, (ones, others)), shape=(len(sizes), len(sizes))))
    links.sum_duplicates()
    order = np.argsort(-links.data / (sizes[links.row] * sizes[links.col]), kind="stable")
    return list(zip(*(each[order].tolist() for each in (links.row, links.col, links.data)), strict=True))

"""At the start of each round, every target's crops are clustered anew."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from herdmark.adapt import clustering, hypass
from herdmark.adapt.domain import NONE, Domain
from herdmark.adapt.reciprocal import reciprocal_distances
from herdmark.arrays import Array
from herdmark.coat.network import FlatNetwork
from herdmark.training.adaptation.pictures import embedded, varied
from herdmark.training.adaptation.recipe import AdaptRecipe


@dataclass(frozen=True)
class Clusterer:
    recipe: AdaptRecipe
    validation: Domain  # animals of the source that are not trained on
    source_network: FlatNetwork
    rng: np.random.Generator

    def identities(self, target: Domain, vectors: Array) -> Array:
        if (target.animals != NONE).all():
            return target.animals
        distances = self._distances(vectors, target.views)
        eps = self._eps_for(distances, target.herd_size) if self.recipe.hypass else clustering.USUAL_EPS
        clusters = clustering.clustered(distances, eps)
        supervised = (target.tracks != NONE).any() or (target.animals != NONE).any()
        return clustering.joined(clusters, distances, target) if supervised else clusters

    def _eps_for(self, distances: csr_array, herd_size: int) -> float:
        shots = hypass.shots_per_animal(distances, herd_size)
        rows, repeated = hypass.resampled(self.validation.animals, shots, self.rng)
        known = self.validation.part(rows)
        for row in np.flatnonzero(repeated):
            known.pictures[row] = varied(known.pictures[row], self.recipe.network == "paper", self.rng)
        vectors = embedded(self.source_network, known.pictures, known.upright)[..., :-1]
        eps = hypass.best_eps(self._distances(vectors, known.views), known.animals)
        return hypass.without_a_giant(distances, eps, shots)

    def _distances(self, vectors: Array, views: Array) -> csr_array:
        return reciprocal_distances(vectors, views if self.recipe.like_views else None)


def without_tracks(domain: Domain) -> Domain:
    return replace(domain, tracks=np.full(len(domain), NONE), apart=domain.apart[:0])

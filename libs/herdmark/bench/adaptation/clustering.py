"""What it costs to cluster a large farm."""

import resource
import sys
import time

import numpy as np
from pydantic import BaseModel
from sklearn.metrics import adjusted_rand_score

from herdmark.adapt import clustering
from herdmark.adapt.domain import NONE, Domain
from herdmark.adapt.reciprocal import reciprocal_distances
from herdmark.adapt.views import code_of
from herdmark.arrays import Array
from herdmark.coat.network import CoatNetwork
from herdmark.vision.view import View

CROPS_AN_ANIMAL, CROPS_A_TRACK = 100, 5


class Cost(BaseModel):
    simulated: bool = True
    crops: int
    seconds: float
    peak_gb: float  # of the whole process, with the crops' pictures in memory
    adjusted_rand_index: float


def clustering_cost(crops: int) -> Cost:
    domain, vectors, animals = simulated_farm(crops)
    started = time.perf_counter()
    distances = reciprocal_distances(vectors, domain.views)
    identities = clustering.joined(clustering.clustered(distances, clustering.USUAL_EPS), distances, domain)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(
        crops=crops,
        seconds=round(time.perf_counter() - started, 1),
        peak_gb=round(peak / 1e9, 2),
        adjusted_rand_index=round(adjusted_rand_score(animals, identities), 3),
    )


def simulated_farm(crops: int) -> tuple[Domain, Array, Array]:
    """With each crop's embedding, which is its animal's and its track's and some noise; and its animal."""
    rng, rows = np.random.default_rng(0), np.arange(crops)
    herd_size, tracks = max(2, crops // CROPS_AN_ANIMAL), rows // CROPS_A_TRACK
    animals = tracks % herd_size
    vectors = rng.standard_normal((crops, 2, CoatNetwork.features), np.float32)
    for groups, weight in ((animals, 1.5), (tracks, 0.5)):
        vectors += weight * rng.standard_normal((groups.max() + 1, *vectors.shape[1:]), np.float32)[groups]
    vectors /= np.linalg.norm(vectors, axis=2, keepdims=True)
    domain = Domain(
        pictures=np.ones((crops, *CoatNetwork.input_size, 2), np.uint8),
        views=np.full(crops, code_of(View("standing", None, 0))),
        animals=np.full(crops, NONE),
        tracks=tracks,
        marks=rows,
        apart=np.column_stack([np.arange(tracks.max()), 1 + np.arange(tracks.max())]),
        herd_size=herd_size,
    )
    return domain, vectors, animals

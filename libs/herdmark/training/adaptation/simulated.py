"""Labelled crops from the simulator: the source that every farm has, and the benchmark's farms."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from herdmark.adapt.domain import Domain, Glimpse
from herdmark.coat.network import CoatNetwork
from herdmark.coat.resnet import PooledResNet
from herdmark.sim.clip import herd_of
from herdmark.sim.cow import Cow
from herdmark.sim.farms import Style
from herdmark.sim.portraits import Shot
from herdmark.training.adaptation.stages import MIN_ANIMALS
from herdmark.training.coats.lesson import SOLID_SHARE, looks_at
from herdmark.vision.view import View
from herdmark.weights import default_weights
from herdmark.weights.networks import network_of

LOOKS, SEEN_ALIKE = 8, 10
TOGETHER = 4  # animals in view


@lru_cache(maxsize=1)
def simulated_source(animals: int, seed: int, paper: bool) -> Domain:
    """Under any camera and light. Each cow is seen from one side, as are the few before and after her."""
    rng = np.random.default_rng([seed, 5])

    def glimpses() -> Iterator[Glimpse]:
        for number in range(max(animals, MIN_ANIMALS)):
            if number % SEEN_ALIKE == 0:
                shot = Shot.random(rng, overhead=0.36)
            cow = Cow.random(rng, -np.inf if rng.random() < SOLID_SHARE else None)
            view = View("lying" if shot.down else "standing", None, shot.heading)
            yield from (Glimpse(str(number), look.cutout, view) for look in looks_at(cow, shot, LOOKS, rng))

    return Domain.of(glimpses(), PooledResNet if paper else CoatNetwork)


def filmed(
    style: Style, animals: int, visits: int, crops: int, rng: np.random.Generator
) -> Iterator[Glimpse]:
    """A new herd, each of whom passes so many times. Views are as the posture network reads them."""
    herd, posture = herd_of([str(n) for n in range(animals)], rng), network_of(default_weights("posture"))
    passing = [rng.permutation(list(herd)).tolist() for _ in range(visits)]
    scenes = [names[n : n + TOGETHER] for names in passing for n in range(0, animals, TOGETHER)]
    for scene, names in enumerate(scenes):
        numbers = range(scene * TOGETHER, scene * TOGETHER + len(names))
        tracks = style.tracks([herd[name] for name in names], crops, rng)
        for name, number, cutouts in zip(names, numbers, tracks, strict=True):
            for cutout, read in zip(cutouts, posture.read(cutouts), strict=True):
                yield Glimpse(name, cutout, read.view, number, frozenset(numbers) - {number})

"""Simulated pens of pigs, as the extraction sees them."""

from collections.abc import Iterator
from itertools import count, islice

import numpy as np

from herdmark.dorsal.back import Back
from herdmark.dorsal.extraction import backs_in
from herdmark.sim.alley import Alley
from herdmark.sim.pig import Pig, Skin

MOST_MISSES = 8  # of one pig, after which the camera is taken to be badly placed


def one_pass(skin: Skin, alley: Alley, frames: int, rng: np.random.Generator) -> list[Back]:
    """Fewer backs than frames, if some are refused."""
    seed = int(rng.integers(2**31))
    return [one.back for _ in range(frames) for one in backs_in(alley.glimpse(skin, seed, rng)).animals[:1]]


def pen(rng: np.random.Generator, pigs: int, passes: int, scale: float | None = None) -> list[list[Back]]:
    """Of each pig, one back from each pass."""
    while True:
        typical, alley = Pig.typical(rng, scale), Alley.random(rng)
        herd = [list(islice(_backs(typical.pen_mate(rng).skin, alley, rng), passes)) for _ in range(pigs)]
        if all(len(backs) == passes for backs in herd):
            return herd


def _backs(skin: Skin, alley: Alley, rng: np.random.Generator) -> Iterator[Back]:
    misses = count(1)
    while (backs := one_pass(skin, alley, 1, rng)) or next(misses) < MOST_MISSES:
        yield from backs

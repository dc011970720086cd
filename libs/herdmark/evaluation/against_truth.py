"""How well a run's sightings agree with a simulated clip's truth."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from scipy.optimize import linear_sum_assignment

from herdmark.herd.sightings import Sighting
from herdmark.sim.clip import Appearance
from herdmark.vision.detections import box_iou

MIN_OVERLAP = 0.4
Pair = tuple[Sighting, str | None]  # with the animal that it truly is; None for a false detection


def paired(sightings: Iterable[Sighting], truth: list[list[Appearance]]) -> Iterator[Pair]:
    for frame, group in groupby(sightings, lambda sighting: sighting.frame):
        seen, there = list(group), truth[frame]
        overlap = box_iou(np.array([s.box for s in seen]), np.array([a.box for a in there]))
        rows, columns = linear_sum_assignment(overlap, maximize=True)
        really = {
            r: there[c].animal for r, c in zip(rows, columns, strict=True) if overlap[r, c] >= MIN_OVERLAP
        }
        yield from ((sighting, really.get(index)) for index, sighting in enumerate(seen))


def owners(pairs: Iterable[Pair]) -> dict[str, str]:
    """Whose each name is: the animal that bore it most."""
    bearers: dict[str, Counter[str]] = defaultdict(Counter)
    for sighting, animal in pairs:
        if sighting.animal and animal:
            bearers[sighting.animal][animal] += 1
    return {name: counts.most_common(1)[0][0] for name, counts in bearers.items()}


@dataclass(frozen=True)
class Recognition:
    """Of a second clip, judged by the names that the first gave out."""

    appearances: int  # of the animals that were in the first clip
    recognised: int  # of those, the ones named as in the first clip
    named: int  # all sightings with a name
    right: int
    stranger_misnamed: int
    new_identities: int


def recognition(
    first: list[Pair], second: list[Pair], looked_at: list[list[Appearance]], known: set[str]
) -> Recognition:
    """`looked_at` is the truth about the second clip's sampled frames."""
    old = owners(first)
    owner = owners(second) | old
    named = [(sighting.animal, animal) for sighting, animal in second if sighting.animal]
    return Recognition(
        appearances=sum(a.animal in known for frame in looked_at for a in frame),
        recognised=sum(animal is not None and old.get(name) == animal for name, animal in named),
        named=len(named),
        right=sum(animal is not None and owner.get(name) == animal for name, animal in named),
        stranger_misnamed=sum(name in old and animal not in {*known, None} for name, animal in named),
        new_identities=len({name for name, _ in named} - {sighting.animal for sighting, _ in first}),
    )

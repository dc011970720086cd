"""Two simulated farms, each with an edge box, streamed through the real teacher."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from herdmark.errors import HerdmarkError
from herdmark.herd.farm import Farm
from herdmark.herd.sightings import counted_streams, sightings_in
from herdmark.sim.clip import Clip, herd_of
from herdmark_services.common.edge_file import Camera, EdgeFile
from herdmark_services.common.settings import Settings
from herdmark_services.local.programs import Tell
from herdmark_services.rehearsals.farms import Box, add_farm, announced

HERDS = {"hilltop": "abcd", "riverside": "abc"}
SECONDS = 20
GIVE_UP_S = 300  # with no new frame


class Outcome(NamedTuple):
    farm: str
    cows: int
    identities: int
    sightings: int
    named: int
    events: int
    gallery_version: int | None


def stream(settings: Settings, tell: Tell, advance: Callable[[float], None]) -> list[Outcome]:
    edges = {}
    with ExitStack() as boxes:
        for seed, (name, cows) in enumerate(HERDS.items()):
            tell(f"Adding {name}, and filming its {len(cows)} simulated cows.")
            video, herd = settings.home / f"{name}.mp4", herd_of(list(cows), np.random.default_rng(seed))
            Clip(herd, SECONDS, seed, farm=seed, fps=1).record(video)
            farm, edge = add_farm(settings, name, stand_in=False)
            edge.cameras, edges[farm] = [Camera(name="pen", source=str(video))], edge
            boxes.enter_context(Box(settings, edge).running())
        before, moved_at = 0.0, time.monotonic()
        while (share := sum(map(_share_done, edges)) / len(edges)) < 1:
            if share > before:
                before, moved_at = share, time.monotonic()
            elif time.monotonic() > moved_at + GIVE_UP_S:
                raise HerdmarkError("the demo's frames have stopped arriving")
            advance(share)
            time.sleep(1)
    advance(1)
    return [_outcome(farm, edge) for farm, edge in edges.items()]


def _share_done(farm: Farm) -> float:
    with farm.reading() as books:
        return sum(s.position / SECONDS if s.close_after else 1 for s in counted_streams(books))


def _outcome(farm: Farm, edge: EdgeFile) -> Outcome:
    with farm.reading() as books:
        names = Counter(s.animal for stream in counted_streams(books) for s in sightings_in(books, stream))
    events, version = len(announced(edge)), farm.shelves["coat"].current()
    return Outcome(
        farm=farm.name,
        cows=len(HERDS[farm.name]),
        identities=len(names.keys() - {None}),
        sightings=names.total(),
        named=names.total() - names[None],
        events=events,
        gallery_version=version.number if version else None,
    )

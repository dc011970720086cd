"""One farm's crops, laid flat, with what its video and its people have said about them."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import safetensors.numpy

from herdmark.adapt.views import code_of
from herdmark.arrays import Array
from herdmark.coat.align import flattened, trunk_frame, warped
from herdmark.coat.batches import Portrait
from herdmark.coat.network import FlatNetwork
from herdmark.errors import HerdmarkError

FORMAT = 1
NONE = -1
PER_PICTURE = ("pictures", "views", "animals", "tracks", "marks")


@dataclass(frozen=True)
class Glimpse(Portrait):
    """Its `animal` is empty unless a person has said who she is."""

    track: int = NONE  # Later tracks have higher numbers.
    others: frozenset[int] = frozenset()  # tracks that are surely of other animals


@dataclass(frozen=True)
class Domain:
    pictures: Array  # n × height × width × (the network's channels, and then the mask)
    views: Array
    animals: Array
    tracks: Array
    marks: Array
    apart: Array  # pairs of tracks
    herd_size: int = 0  # if it is known
    upright: bool = False  # Whole pictures, such as faces, that are never the other way round.

    def __len__(self) -> int:
        return len(self.pictures)

    @classmethod
    def of(cls, glimpses: Iterable[Glimpse], network: type[FlatNetwork], upright: bool = False) -> Self:
        """It keeps no cutout, so the glimpses may be fetched one at a time."""
        rows, names, apart = [], {"": NONE}, set()
        for seen in glimpses:
            animal = names.setdefault(seen.animal, len(names) - 1)
            mark = np.uint64(int(mark_of(seen.cutout.picture.tobytes()), 16))
            rows.append((_laid_flat(seen, network, upright), code_of(seen.view), animal, seen.track, mark))
            apart |= {(min(seen.track, other), max(seen.track, other)) for other in seen.others}
        columns = {name: np.array([row[n] for row in rows]) for n, name in enumerate(PER_PICTURE)}
        return cls(**columns, apart=pairs_of(apart), herd_size=0, upright=upright)

    def part(self, rows: Array) -> Self:
        return replace(self, **{name: getattr(self, name)[rows] for name in PER_PICTURE})

    def pack(self) -> bytes:
        fields = vars(self) | {"format": FORMAT}
        return safetensors.numpy.save({name: np.ascontiguousarray(value) for name, value in fields.items()})

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        arrays = safetensors.numpy.load(data)
        if arrays.pop("format").item() != FORMAT:
            raise HerdmarkError("a snapshot of crops was written by a newer herdmark; upgrade to use it")
        herd_size, upright = arrays.pop("herd_size").item(), arrays.pop("upright").item()
        return cls(**arrays, herd_size=herd_size, upright=upright)


def mark_of(picture: bytes) -> str:
    """A picture is known again by this, so that no model is measured on what it was trained on."""
    return hashlib.sha256(picture).hexdigest()[:16]


def pairs_of(pairs: Iterable[tuple[int, int]]) -> Array:
    return np.array(sorted(pairs), int).reshape(-1, 2)


def rows_by(labels: Array) -> dict[int, Array]:
    """Leaving out those that have none."""
    order = np.argsort(labels, kind="stable")
    values, starts = np.unique(labels[order], return_index=True)
    groups = zip(values.tolist(), np.split(order, starts[1:]), strict=False)
    return {label: rows for label, rows in groups if label != NONE}


def shown(pictures: Array) -> Array:
    """In three channels, as a network takes them."""
    return np.broadcast_to(pictures[..., :-1], (*pictures.shape[:-1], 3))


def _laid_flat(glimpse: Glimpse, network: type[FlatNetwork], upright: bool) -> Array:
    cutout = glimpse.cutout
    y, x = (np.array(cutout.mask.shape) - 1) / 2
    frame = np.array([[x, 0, x], [0, y, y]]) if upright else trunk_frame(cutout.mask)
    picture = flattened(cutout, frame, network.input_size, network.in_colour)
    mask = warped(cutout.mask * np.uint8(255), frame, network.input_size, outside=0)
    return np.dstack([picture if network.in_colour else picture[..., 0], mask])

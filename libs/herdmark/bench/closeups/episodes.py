"""Test animals, and the episodes on which every method is scored."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from herdmark.adapt.domain import rows_by
from herdmark.arrays import Array, Picture
from herdmark.frames.picture import read_picture
from herdmark.frames.table import read_table
from herdmark.sim.muzzle import Muzzle

QUERIES = 3  # of each animal, at most
MUZZLES, MUZZLE_PICTURES = 30, 8  # of each, a look-alike too


class Episode(NamedTuple):
    """Rows of pictures, and whose each is among the episode's animals."""

    support: Array
    support_labels: Array
    queries: Array
    query_labels: Array


@dataclass(frozen=True)
class Herd:
    pictures: list[Picture]
    animals: Array
    days: Array  # Where they are not known, each picture has a day of its own.

    @classmethod
    def read(cls, folder: Path, split: str) -> Self:
        table = read_table(folder / "index.csv", dict.fromkeys(("file", "animal", "split", "day"), ()))[1]
        rows = [row for _, row in table if row["split"] == split]
        animals, days = (
            np.unique([row[column] or row["file"] for row in rows], return_inverse=True)[1]
            for column in ("animal", "day")
        )
        return cls([read_picture(folder / row["file"]) for row in rows], animals, days)

    @classmethod
    def of_simulated_muzzles(cls) -> Self:
        rng = np.random.default_rng([0, 0, 10])  # a stream that no training example draws from
        firsts = [Muzzle.random(rng) for _ in range(MUZZLES)]
        cows = firsts + [cow.look_alike(rng) for cow in firsts]
        pictures = [cow.close_up(rng, 128) for cow in cows for _ in range(MUZZLE_PICTURES)]
        return cls(pictures, np.arange(len(pictures)) // MUZZLE_PICTURES, np.arange(len(pictures)))

    def episodes(self, ways: int, shots: int, count: int) -> Iterator[Episode]:
        """No day gives an animal both support and queries. There are none if too few animals allow that."""
        rng = np.random.default_rng([ways, shots])
        able = [
            (own, days)
            for own in rows_by(self.animals).values()
            if (days := [day for day in np.unique(self.days[own]) if (self.days[own] != day).sum() >= shots])
        ]
        for _ in range(count if len(able) >= ways else 0):
            support, queries = [], []
            for own, days in (able[n] for n in rng.permutation(len(able))[:ways]):
                support.append(rng.choice(own[self.days[own] != rng.choice(days)], shots, replace=False))
                queries.append(
                    rng.permutation(own[~np.isin(self.days[own], self.days[support[-1]])])[:QUERIES]
                )
            known, asked = (np.repeat(np.arange(ways), list(map(len, part))) for part in (support, queries))
            yield Episode(np.concatenate(support), known, np.concatenate(queries), asked)

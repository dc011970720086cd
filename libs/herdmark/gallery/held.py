"""A farm's references in memory, brought up to date without reading or copying those that are unchanged."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from threading import RLock

import numpy as np

from herdmark.arrays import Array
from herdmark.gallery.manifest import Chunk
from herdmark.gallery.matching import Gallery

SPARE = 1024  # rows. Memory that is never written to costs nothing.
Fetch = Callable[[Array], Iterable[Chunk]]


class Pool:
    """One model's embeddings. A row never changes, so a gallery that is in use is not disturbed."""

    def __init__(self) -> None:
        self._all = np.zeros((0, 0), np.float32)
        self._references, self._rows = np.zeros(0, int), np.zeros(0, int)  # in the order of the references

    @property
    def filled(self) -> Array:
        return self._all[: len(self._rows)]

    def rows_of(self, references: Array, fetch: Fetch) -> Array:
        """`fetch` gives the embeddings of those that are not here yet."""
        if len(missing := references[~np.isin(references, self._references)]):
            self._add(np.sort(missing), fetch)
        rows: Array = self._rows[np.searchsorted(self._references, references)]
        return rows

    def _add(self, missing: Array, fetch: Fetch) -> None:
        first, end = len(self._rows), len(self._rows) + len(missing)
        fetched = np.zeros(len(missing), bool)
        for references, embeddings in fetch(missing):
            if end > len(self._all):
                before, self._all = self.filled, np.empty((2 * end + SPARE, embeddings.shape[1]), np.float32)
                self._all[:first, : before.shape[1]] = before
            places = np.searchsorted(missing, references)
            self._all[first + places], fetched[places] = embeddings, True
        assert fetched.all(), "a reference in use has a tail, or is in the current version"
        places = np.searchsorted(self._references, missing)
        self._references = np.insert(self._references, places, missing)
        self._rows = np.insert(self._rows, places, np.arange(first, end))


@dataclass
class Held:
    model: str
    revision: int = -1  # of the farm
    pool: Pool = field(default_factory=Pool)
    # A column for each active reference: its id, animal, track and row of the pool; and its view.
    index: Array = field(default_factory=lambda: np.zeros((4, 0), int))
    views: Array = field(default_factory=lambda: np.zeros((3, 0), np.float32))
    gallery: Gallery | None = None
    lock: RLock = field(default_factory=RLock)

    @property
    def is_mostly_waste(self) -> bool:
        return len(self.pool.filled) > 1.5 * len(self.index.T) + SPARE

    def updated(self, changed: list[int], index: Array, views: Array) -> tuple[Array, Array]:
        """Its index and views, with these columns in place of the `changed` references'."""
        kept = ~np.isin(self.index[0], changed)
        index, views = np.hstack([self.index[:, kept], index]), np.hstack([self.views[:, kept], views])
        order = np.argsort(index[0], kind="stable")
        return index.take(order, 1), views.take(order, 1)

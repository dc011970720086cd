"""A farm's references in memory, brought up to date without reading or copying those that are unchanged."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from threading import RLock

import numpy as np

from herdmark.arrays import Array
from herdmark.gallery.matching import Gallery

SPARE = 1024  # rows. Memory that is never written to costs nothing.
Fetch = Callable[[set[int]], Iterable[tuple[int, Array]]]


class Pool:
    """One model's embeddings. A row never changes, so a gallery that is in use is not disturbed."""

    def __init__(self) -> None:
        self._all, self._rows = np.zeros((0, 0), np.float32), dict[int, int]()

    @property
    def filled(self) -> Array:
        return self._all[: len(self._rows)]

    def rows_of(self, references: list[int], fetch: Fetch) -> Array:
        """`fetch` gives the embeddings of those that are not here yet."""
        if missing := {reference for reference in references if reference not in self._rows}:
            needed = len(self._rows) + len(missing)
            for reference, embedding in fetch(missing):
                if needed > len(self._all):
                    before, self._all = (
                        self.filled,
                        np.empty((2 * needed + SPARE, len(embedding)), np.float32),
                    )
                    self._all[: len(before), : before.shape[1]] = before
                self._all[self._rows.setdefault(reference, len(self._rows))] = embedding
        return np.array([self._rows[reference] for reference in references], int)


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

"""Where a farm's current gallery version is kept at hand. Its home is the object store."""

from abc import ABC, abstractmethod
from typing import Literal

from pydantic import BaseModel

from herdmark.stores.objects import Objects


class Published(BaseModel):
    format: Literal[1] = 1
    number: int
    manifest: str
    chunks: list[str]


class Shelf(ABC):
    """It holds only copies, so it may be emptied at any time."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects

    def get(self, key: str) -> bytes:
        """A manifest or a chunk, of any version."""
        return self._objects.get(key)

    @abstractmethod
    def current(self) -> Published | None: ...

    @abstractmethod
    def publish(self, version: Published) -> None:
        """Readers see the whole of the old version or the whole of the new."""

    @abstractmethod
    def clear(self) -> None: ...


class LocalShelf(Shelf):
    """The objects are on this machine already, so only the pointer is kept."""

    _current: Published | None = None

    def current(self) -> Published | None:
        return self._current

    def publish(self, version: Published) -> None:
        self._current = version

    def clear(self) -> None:
        self._current = None

"""Immutable blobs, each named by its content."""

import hashlib
import os
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

from herdmark.errors import HerdmarkError


class MissingObjectError(HerdmarkError):
    pass


class Objects(ABC):
    """One farm's objects."""

    def put(self, kind: str, data: bytes) -> str:
        """Returns the key. The object is whole and on disk before any row can point at it."""
        key = key_of(kind, data)
        self._write(key, data)
        return key

    def get(self, key: str) -> bytes:
        data = self._read(key)
        if data is None or not is_whole(key, data):
            raise MissingObjectError(
                f"{self}/{key}: this stored file is missing or damaged; restore it from a backup"
            )
        return data

    def has(self, key: str) -> bool:
        return self._read(key) is not None

    def __iter__(self) -> Iterator[str]:
        return self.of_kind(None)

    @abstractmethod
    def of_kind(self, kind: str | None) -> Iterator[str]:
        """The keys."""

    @abstractmethod
    def delete(self, key: str) -> None: ...

    @abstractmethod
    def clear(self) -> None: ...

    @abstractmethod
    def _write(self, key: str, data: bytes) -> None: ...

    @abstractmethod
    def _read(self, key: str) -> bytes | None: ...


class FolderObjects(Objects):
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __str__(self) -> str:
        return str(self.folder)

    def of_kind(self, kind: str | None) -> Iterator[str]:
        return (f"{path.parent.name}/{path.name}" for path in self.folder.glob(f"{kind or '*'}/[!.]*"))

    def delete(self, key: str) -> None:
        (self.folder / key).unlink(missing_ok=True)

    def clear(self) -> None:
        if self.folder.exists():
            shutil.rmtree(self.folder)

    def _write(self, key: str, data: bytes) -> None:
        if not (self.folder / key).exists():
            write_whole(self.folder / key, data)

    def _read(self, key: str) -> bytes | None:
        path = self.folder / key
        return path.read_bytes() if path.is_file() else None


def key_of(kind: str, data: bytes) -> str:
    return f"{kind}/{hashlib.sha256(data).hexdigest()[:32]}"


def kind_of(key: str) -> str:
    return key.partition("/")[0]


def is_whole(key: str, data: bytes) -> bool:
    return key_of(kind_of(key), data) == key


def write_whole(path: Path, data: bytes) -> None:
    """All of it or nothing, even in a power cut, and for the owner's eyes alone."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    Path(file.name).replace(path)

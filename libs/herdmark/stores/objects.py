"""Immutable blobs, each named by its content."""

import hashlib
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from herdmark.errors import HerdmarkError


@dataclass(frozen=True)
class Objects:
    """A farm's objects, in a folder of its own."""

    folder: Path

    def put(self, kind: str, data: bytes) -> str:
        """Returns the key. The object is whole and on disk before any row can point at it."""
        key = key_of(kind, data)
        path = self.folder / key
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            Path(file.name).replace(path)
        return key

    def get(self, key: str) -> bytes:
        path = self.folder / key
        if not path.is_file() or key_of(path.parent.name, data := path.read_bytes()) != key:
            raise HerdmarkError(f"{path}: this stored file is missing or damaged; restore it from a backup")
        return data


def key_of(kind: str, data: bytes) -> str:
    return f"{kind}/{hashlib.sha256(data).hexdigest()[:32]}"

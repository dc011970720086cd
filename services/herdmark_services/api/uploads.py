"""Uploaded files, on disk for the readers that take a path."""

import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from fastapi import UploadFile

from herdmark.errors import HerdmarkError, UnavailableError

MOST_FILES = 50


def name_of(file: UploadFile) -> str:
    """Its own last part, short and printable."""
    last = re.split(r"[/\\]", file.filename or "")[-1]
    return "".join(c if c.isprintable() else "_" for c in last)[-60:].lstrip(". ") or "file"


@contextmanager
def scratch() -> Iterator[Path]:
    """Messages name a file in it as the user knows it, without the folder."""
    with tempfile.TemporaryDirectory(prefix="herdmark-") as folder:
        try:
            yield Path(folder)
        except UnavailableError:
            raise
        except HerdmarkError as error:
            raise type(error)(re.sub(rf"{re.escape(folder)}/(\d+/)*", "", str(error))) from None


@contextmanager
def on_disk(files: Sequence[UploadFile]) -> Iterator[list[Path]]:
    if not 0 < len(files) <= MOST_FILES:
        raise HerdmarkError(f"send from 1 to {MOST_FILES} files at a time")
    with scratch() as folder:
        # Deep enough that a search of the folders above them stays inside it.
        paths = [folder / "0" / "0" / str(number) / name_of(file) for number, file in enumerate(files)]
        for file, path in zip(files, paths, strict=True):
            path.parent.mkdir(parents=True)
            with path.open("wb") as copy:
                shutil.copyfileobj(file.file, copy)
        yield paths

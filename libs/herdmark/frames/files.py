"""Finding the user's videos and pictures among whatever else is in their folders."""

import hashlib
import os
import re
from pathlib import Path

from herdmark.errors import HerdmarkError
from herdmark.modalities import Modality

PICTURES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".webp", ".heic", ".heif", ".bmp", ".tif", ".tiff"})
VIDEOS = frozenset(
    {".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".flv",
     ".asf", ".wmv", ".dav", ".264", ".h264", ".265", ".h265", ".hevc"}
)  # fmt: skip
RECORDINGS = frozenset({".bag", ".db3"})
DEPTH_FILES = RECORDINGS | {".png", ".csv", ".ply", ".pcd"}
ANNOTATED = ".annotated.mp4"
SYSTEM_FOLDERS = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURES


def files_of(modality: Modality) -> frozenset[str]:
    return DEPTH_FILES if modality == "dorsal" else PICTURES


def is_litter(name: str) -> bool:
    """Left by an operating system, or one of our own results."""
    return name.startswith(".") or name in SYSTEM_FOLDERS or name.endswith(ANNOTATED)


def files_under(folder: Path, suffixes: frozenset[str]) -> list[Path]:
    """In the order that a person would sort them: 2.mp4 before 10.mp4."""
    found = []
    for parent, folders, names in os.walk(folder, onerror=_raise):
        folders[:] = [name for name in folders if not is_litter(name)]
        found += [Path(parent, n) for n in names if Path(n).suffix.lower() in suffixes and not is_litter(n)]
    return sorted(found, key=natural_order)


def expanded(inputs: list[Path], suffixes: frozenset[str]) -> list[Path]:
    """Files as given, and folders as the files in them."""
    paths = []
    for path in inputs:
        found = files_under(path, suffixes) if path.is_dir() else [path]
        if not found:
            raise HerdmarkError(f"{path}: the folder holds no {_kind(suffixes)}")
        paths += found
    return paths


def pictures_by_animal(folder: Path, suffixes: frozenset[str] = PICTURES) -> dict[str, list[Path]]:
    """From a folder with a sub-folder for each animal."""
    if not folder.is_dir():
        raise HerdmarkError(f"{folder}: no such folder")
    animals = sorted((p for p in folder.iterdir() if p.is_dir() and not is_litter(p.name)), key=natural_order)
    found = {animal.name: pictures for animal in animals if (pictures := files_under(animal, suffixes))}
    if not found:
        raise HerdmarkError(
            f"{folder}: expected a sub-folder of {_kind(suffixes)} for each animal, and found none"
        )
    return found


def require_content(path: Path) -> None:
    if not path.is_file():
        raise HerdmarkError(
            f"{path}: {'not an ordinary file' if path.exists() else 'no such file or folder'}"
        )
    if path.stat().st_size == 0:
        raise HerdmarkError(f"{path}: the file is empty")


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def printable(name: object) -> str:
    """File names are bytes, and some are not valid text."""
    return os.fsencode(str(name)).decode(errors="replace")


def natural_order(name: object) -> list[int | str]:
    return [int(part) if n % 2 else part.casefold() for n, part in enumerate(re.split(r"(\d+)", str(name)))]


def _kind(suffixes: frozenset[str]) -> str:
    return (
        "pictures" if suffixes == PICTURES else "videos or pictures" if suffixes >= VIDEOS else "depth files"
    )


def _raise(error: OSError) -> None:
    raise error

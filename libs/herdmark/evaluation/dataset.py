"""Pictures of known animals, divided into references and queries."""

import random
from dataclasses import dataclass
from pathlib import Path

from herdmark.errors import HerdmarkError
from herdmark.frames.files import files_of, pictures_by_animal
from herdmark.frames.table import read_table
from herdmark.modalities import Modality

REFERENCES = 5
COLUMNS: dict[str, tuple[str, ...]] = {"file": (), "animal": ()}


@dataclass(frozen=True)
class Item:
    path: Path
    animal: str
    is_reference: bool
    light: str = ""


def read_dataset(
    path: Path, split: str | None = None, role_column: str | None = None, modality: Modality = "coat"
) -> list[Item]:
    """From an index, a folder with an index.csv, or a folder with a sub-folder for each animal."""
    if index := index_of(path):
        items = _indexed(index, split, role_column)
    elif split or role_column:
        raise HerdmarkError(f"{path}: --split and --role need an index.csv, and the folder has none")
    else:
        items = _divided(pictures_by_animal(path, files_of(modality)))
    enrolled = {item.animal for item in items if item.is_reference}
    if len({item.animal for item in items if not item.is_reference} & enrolled) < 2:
        raise HerdmarkError(f"{path}: at least two animals need both a reference and a query picture")
    return items


def index_of(path: Path) -> Path | None:
    return next((p for p in path.iterdir() if p.name.lower() == "index.csv"), None) if path.is_dir() else path


def pictures_in(path: Path, split: str, modality: Modality = "coat") -> dict[str, list[Path]]:
    """By animal, whatever their roles. Of an index with a column for it, only one split."""
    if (index := index_of(path)) is None:
        return pictures_by_animal(path, files_of(modality))
    pictures: dict[str, list[Path]] = {}
    for item in _items(index, read_table(index, COLUMNS)[1], split, role=None):
        pictures.setdefault(item.animal, []).append(item.path)
    return pictures


def _divided(pictures: dict[str, list[Path]]) -> list[Item]:
    """Five references an animal, but never more than half. They are drawn at random, the same each time."""
    items = []
    for animal, paths in pictures.items():
        references = random.Random(animal).sample(paths, min(REFERENCES, (len(paths) + 1) // 2))
        items += [Item(path, animal, path in references) for path in paths]
    return items


def _indexed(index: Path, split: str | None, role_column: str | None) -> list[Item]:
    header, rows = read_table(index, COLUMNS)
    role = (role_column or "role").lower()
    for column in filter(None, (role_column and role, split and "split")):
        if column not in header:
            raise HerdmarkError(
                f"{index}: there is no column {column!r}, only {', '.join(filter(None, header))}"
            )
    if role in header:
        return _items(index, rows, (split or "test").lower(), role)
    return _divided(pictures_in(index, (split or "test").lower()))


def _items(index: Path, rows: list[tuple[int, dict[str, str]]], split: str, role: str | None) -> list[Item]:
    items = []
    for line, row in rows:
        if not row["file"] or not row["animal"]:
            raise HerdmarkError(f"{index}, line {line}: the row lacks a file or an animal")
        if (part := row[role].lower() if role else "query") not in ("reference", "query", ""):
            raise HerdmarkError(
                f"{index}, line {line}: {role} must be reference, query or empty, not {part!r}"
            )
        if part and (split == "all" or row.get("split", split).lower() == split):
            path = index.parent / row["file"].replace("\\", "/")
            items.append(Item(path, row["animal"], part == "reference", row.get("light", "").lower()))
    if not items:
        splits = sorted({row.get("split", "") for _, row in rows} - {""})
        raise HerdmarkError(
            f"{index}: no row is in the split {split!r}; it has {', '.join(splits) or 'none'}"
        )
    if len({item.path for item in items}) < len(items):
        raise HerdmarkError(f"{index}: a file is listed twice, and would be matched with itself")
    return items

"""Pictures of known animals, divided into references and queries."""

import csv
import io
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from herdmark.errors import HerdmarkError
from herdmark.frames.files import pictures_by_animal, require_content

REFERENCES = 5
MAX_INDEX_BYTES = 50_000_000


@dataclass(frozen=True)
class Item:
    path: Path
    animal: str
    is_reference: bool


def read_dataset(path: Path, split: str | None = None, role_column: str | None = None) -> list[Item]:
    """From an index, a folder with an index.csv, or a folder with a sub-folder for each animal."""
    index = (
        next((p for p in path.iterdir() if p.name.lower() == "index.csv"), None) if path.is_dir() else path
    )
    if index:
        items = _indexed(index, split, role_column)
    elif split or role_column:
        raise HerdmarkError(f"{path}: --split and --role need an index.csv, and the folder has none")
    else:
        items = _divided(pictures_by_animal(path))
    enrolled = {item.animal for item in items if item.is_reference}
    if len({item.animal for item in items if not item.is_reference} & enrolled) < 2:
        raise HerdmarkError(f"{path}: at least two animals need both a reference and a query picture")
    return items


def _divided(pictures: dict[str, list[Path]]) -> list[Item]:
    """Five references an animal, but never more than half. They are drawn at random, the same each time."""
    items = []
    for animal, paths in pictures.items():
        references = random.Random(animal).sample(paths, min(REFERENCES, (len(paths) + 1) // 2))
        items += [Item(path, animal, path in references) for path in paths]
    return items


def _indexed(index: Path, split: str | None, role_column: str | None) -> list[Item]:
    header, rows = _table(index)
    role = (role_column or "role").lower()
    for column in filter(None, (role_column and role, split and "split")):
        if column not in header:
            raise HerdmarkError(
                f"{index}: there is no column {column!r}, only {', '.join(filter(None, header))}"
            )
    split = (split or "test").lower()
    items = []
    for line, row in rows:
        if not row["file"] or not row["animal"]:
            raise HerdmarkError(f"{index}, line {line}: the row lacks a file or an animal")
        if (part := row.get(role, "query").lower()) not in ("reference", "query", ""):
            raise HerdmarkError(
                f"{index}, line {line}: {role} must be reference, query or empty, not {part!r}"
            )
        if part and (split == "all" or row.get("split", split).lower() == split):
            items.append(
                Item(index.parent / row["file"].replace("\\", "/"), row["animal"], part == "reference")
            )
    if not items:
        raise HerdmarkError(f"{index}: no row is in the split {split!r}; choose another with --split, or all")
    if len({item.path for item in items}) < len(items):
        raise HerdmarkError(f"{index}: a file is listed twice, and would be matched with itself")
    if role in header:
        return items
    pictures: dict[str, list[Path]] = {}
    for item in items:
        pictures.setdefault(item.animal, []).append(item.path)
    return _divided(pictures)


def _table(index: Path) -> tuple[list[str], list[tuple[int, dict[str, str]]]]:
    """The header, wherever it stands, and each row below it with its line number."""
    require_content(index)
    if index.stat().st_size > MAX_INDEX_BYTES:
        raise HerdmarkError(f"{index}: past the limit of {MAX_INDEX_BYTES // 10**6} MB for an index")
    try:
        text = index.read_text(encoding="utf-8-sig")
        for delimiter in ",;\t|":
            lines = _lines(text, delimiter)
            for _, cells in lines:
                header = [cell.lower() for cell in cells]
                if {"file", "animal"} <= set(header):
                    return header, [
                        (line, dict(zip(header, row + [""] * len(header), strict=False)))
                        for line, row in lines
                    ]
    except (UnicodeDecodeError, csv.Error):
        raise HerdmarkError(f'{index}: not a CSV file in UTF-8; save it as "CSV UTF-8"') from None
    raise HerdmarkError(f"{index}: found no header with the columns file and animal")


def _lines(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            yield reader.line_num, cells

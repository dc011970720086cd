"""Tables, as spreadsheets save them."""

import csv
import io
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from herdmark.errors import HerdmarkError
from herdmark.frames.files import require_content

MAX_BYTES = 50_000_000
Lines = Iterator[tuple[int, list[str]]]


def read_table(
    path: Path, needed: dict[str, tuple[str, ...]], optional: dict[str, tuple[str, ...]] | None = None
) -> tuple[list[str], list[tuple[int, dict[str, str]]]]:
    """The header, wherever it stands, and each row below it with its line number.

    `needed` holds each column that must be there, with the other names that it goes by.
    """
    require_content(path)
    if path.stat().st_size > MAX_BYTES:
        raise HerdmarkError(f"{path}: past the limit of {MAX_BYTES // 10**6} MB for a table")
    usual = {other: name for name, others in (needed | (optional or {})).items() for other in others}
    try:
        for lines in _sheets(path) if path.suffix.lower() == ".xlsx" else _readings(path):
            for _, cells in lines:
                header = [usual.get(name := " ".join(cell.lower().split()), name) for cell in cells]
                if needed.keys() <= set(header):
                    padding = [""] * len(header)
                    return header, [(n, dict(zip(header, row + padding, strict=False))) for n, row in lines]
    except (UnicodeDecodeError, csv.Error):
        raise HerdmarkError(f'{path}: not a CSV file in UTF-8; save it as "CSV UTF-8"') from None
    raise HerdmarkError(f"{path}: found no header with the columns {' and '.join(needed)}")


def _readings(path: Path) -> Iterator[Lines]:
    text = path.read_text(encoding="utf-8-sig")
    return (_lines(text, delimiter) for delimiter in ",;\t|")


def _sheets(path: Path) -> list[Lines]:
    from openpyxl import load_workbook

    try:
        with ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > 4 * MAX_BYTES:
                raise HerdmarkError(f"{path}: past the limit of {4 * MAX_BYTES // 10**6} MB, once unpacked")
        with closing(load_workbook(path, read_only=True, data_only=True)) as book:
            return [iter(list(_rows_of(sheet))) for sheet in book.worksheets]
    except (BadZipFile, KeyError, ValueError, SyntaxError, TypeError, OSError):
        raise HerdmarkError(f"{path}: not an Excel workbook, or damaged") from None


def _rows_of(sheet: Any) -> Lines:
    sheet.reset_dimensions()  # Programs other than Excel often state them wrongly.
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        if any(cells := [_as_text(cell) for cell in row]):
            yield number, cells


def _as_text(cell: object) -> str:
    if isinstance(cell, datetime):
        return cell.date().isoformat()
    return str(
        int(cell) if isinstance(cell, float) and cell.is_integer() else "" if cell is None else cell
    ).strip()


def _lines(text: str, delimiter: str) -> Lines:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            yield reader.line_num, cells

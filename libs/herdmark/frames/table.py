"""Tables that list pictures, as spreadsheets save them."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

from herdmark.errors import HerdmarkError
from herdmark.frames.files import require_content

MAX_BYTES = 50_000_000


def read_table(
    path: Path, needed: dict[str, tuple[str, ...]]
) -> tuple[list[str], list[tuple[int, dict[str, str]]]]:
    """The header, wherever it stands, and each row below it with its line number.

    `needed` holds each column that must be there, with the other names that it goes by.
    """
    require_content(path)
    if path.stat().st_size > MAX_BYTES:
        raise HerdmarkError(f"{path}: past the limit of {MAX_BYTES // 10**6} MB for a table")
    usual = {other: name for name, others in needed.items() for other in others}
    try:
        text = path.read_text(encoding="utf-8-sig")
        for delimiter in ",;\t|":
            lines = _lines(text, delimiter)
            for _, cells in lines:
                header = [usual.get(cell.lower(), cell.lower()) for cell in cells]
                if needed.keys() <= set(header):
                    padding = [""] * len(header)
                    return header, [(n, dict(zip(header, row + padding, strict=False))) for n, row in lines]
    except (UnicodeDecodeError, csv.Error):
        raise HerdmarkError(f'{path}: not a CSV file in UTF-8; save it as "CSV UTF-8"') from None
    raise HerdmarkError(f"{path}: found no header with the columns {' and '.join(needed)}")


def _lines(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            yield reader.line_num, cells

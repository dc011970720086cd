"""Time budgets for other software, and a whole farm to take away."""

import csv
import json
import re
import tempfile
from collections.abc import Iterator
from datetime import UTC, date
from itertools import zip_longest
from pathlib import Path
from typing import Any, Literal
from zipfile import ZIP_DEFLATED, ZipFile

from sqlalchemy import select

from herdmark.frames.files import natural_order
from herdmark.herd import budgets, log, tenancy
from herdmark.herd.budgets import Budget
from herdmark.herd.farm import Books
from herdmark.stores.tables import Animal

Form = Literal["csv", "parquet", "icar", "archive"]
USUAL_DAYS = 31
FILE_NAMES: dict[Form, str] = {
    "csv": "days.csv",
    "parquet": "days.parquet",
    "icar": "days.json",
    "archive": "farm.zip",
}
WHO = ("animal", "animal_id", "provisional", "eid", "national_tag", "pen")
TIMES = ("lying", "standing", "unsure", "unseen")
COMPLETE = 0.9  # of a day, in which her posture is known
DAYS_AT_ONCE = 31


def write(books: Books, form: Form, path: Path, first: date, last: date) -> None:
    if form == "archive":
        _archive(books, path, first, last)
    else:
        {"csv": _csv, "parquet": _parquet, "icar": _icar}[form](books, path, list(_days(books, first, last)))


Days = list[tuple[dict[str, Any], list[Budget]]]


def _days(books: Books, first: date, last: date) -> Iterator[tuple[dict[str, Any], list[Budget]]]:
    """Of an animal who has left or has no number, only the days on which she was seen."""
    names = log.names(books)
    herd = [
        a for a in books.session.scalars(select(Animal).filter_by(farm_id=books.farm.id)) if a.id in names
    ]
    for animal in sorted(herd, key=lambda animal: natural_order(names[animal.id][0])):
        (name, provisional), own = names[animal.id], []
        for start in range(first.toordinal(), last.toordinal() + 1, DAYS_AT_ONCE):
            span = map(date.fromordinal, (start, min(start + DAYS_AT_ONCE - 1, last.toordinal())))
            own += budgets.budgets_of(books, animal.id, *span)
        if animal.left_as or provisional:
            own = [budget for budget in own if budget.lying_s + budget.standing_s + budget.unsure_s]
        who = (name, animal.id, provisional, animal.eid, animal.national_tag, animal.pen)
        yield dict(zip(WHO, who, strict=True)), own


def _table(days: Days) -> tuple[list[str], list[list[Any]]]:
    zones = sorted({zone for _, own in days for budget in own for zone in budget.zones_s})
    header = [
        *WHO,
        "day",
        "lying_bouts",
        *(f"{time}_min" for time in TIMES),
        *(f"zone_min:{z}" for z in zones),
    ]
    rows = []
    for who, own in days:
        for budget in own:
            seconds = [getattr(budget, f"{time}_s") for time in TIMES] + [
                budget.zones_s.get(z, 0) for z in zones
            ]
            rows.append([*who.values(), budget.day, budget.lying_bouts, *(round(s / 60, 1) for s in seconds)])
    return header, rows


def _csv(_: Books, path: Path, days: Days) -> None:
    header, rows = _table(days)
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([_as_text(cell) for cell in row] for row in [header, *rows])


def _as_text(cell: object) -> object:
    """A spreadsheet must not take it for a formula, wherever it splits the line, nor round a long number."""
    if not isinstance(cell, str):
        return cell
    if re.fullmatch(r"[0-9]{12,}", cell):
        return f"{cell[:3]} {cell[3:]}"
    return re.sub(r"(^|;)(?=[\s\"]*[=+\-@])", r"\1'", cell)


def _parquet(_: Books, path: Path, days: Days) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    header, rows = _table(days)
    text, whole = pa.string(), pa.int64()
    kinds = [text, whole, pa.bool_(), text, text, text, pa.date32(), whole]
    schema = pa.schema(zip_longest(header, kinds, fillvalue=pa.float64()))
    parquet.write_table(
        pa.Table.from_pylist([dict(zip(header, row, strict=True)) for row in rows], schema), path
    )


def _icar(books: Books, path: Path, days: Days) -> None:
    summaries = [
        {
            "resourceType": "icarObservationSummaryResource",
            "animal": {
                "id": who["eid"] or who["animal"],
                "scheme": "std.iso.11785" if who["eid"] else "farm-number",
            },
            "statistics": [statistic for budget in own for statistic in _statistics(books, budget)],
        }
        for who, own in days
        if own and not who["provisional"]
    ]
    path.write_text(
        json.dumps({"view": {"totalItems": len(summaries)}, "member": summaries}), encoding="utf-8"
    )


def _statistics(books: Books, budget: Budget) -> Iterator[dict[str, Any]]:
    known_s = budget.lying_s + budget.standing_s
    is_whole = budget.day < budgets.today(books) and known_s >= COMPLETE * (
        known_s + budget.unsure_s + budget.unseen_s
    )
    for metric, seconds in (("LyingTime", budget.lying_s), ("StandingTime", budget.standing_s)):
        yield {
            "startDateTime": f"{budgets.midnight(books, budget.day).astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}",
            "duration": "1D",
            "isIncomplete": not is_whole,
            "metric": {"id": metric, "scheme": "org.icar.activities"},
            "unit": "MIN",
            "aggregation": "Sum",
            "value": round(seconds / 60, 1) if known_s else None,
        }


def _archive(books: Books, path: Path, first: date, last: date) -> None:
    """Unpacked, it is a HERDMARK_HOME."""
    with (
        tempfile.TemporaryDirectory(dir=path.parent) as scratch,
        ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        tenancy.copy_home(books, home := Path(scratch))
        write(books, "csv", home / FILE_NAMES["csv"], first, last)
        for file in sorted(home.rglob("*")):
            if file.is_file() and file.suffix != ".lock":
                archive.write(file, file.relative_to(home))

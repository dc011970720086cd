"""What the commands share: options, the farm, and the two output streams."""

from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic_core import to_json
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table

if TYPE_CHECKING:
    from herdmark.herd.farm import Farm

FarmName = Annotated[str, typer.Option("--farm", help="The farm. It is created on first use.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]

# Markup and emoji codes are off, so that a name such as "[red]" or ":cow:" is printed as it is.
results = Console(markup=False, emoji=False, highlight=False)
notes = Console(markup=False, emoji=False, highlight=False, stderr=True, soft_wrap=True)


def open_farm(name: str) -> "Farm":
    from herdmark.herd.farm import Farm
    from herdmark_services.common.settings import Settings

    home = Settings().home
    farm = Farm(home, name)
    if farm.is_new:
        notes.print(f"Created the farm {farm.name} in {home}.")
    return farm


def progress() -> Progress:
    description = TextColumn("{task.description}", markup=False)
    columns = (
        description,
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    return Progress(*columns, console=notes, speed_estimate_period=120, redirect_stdout=False)


def print_table(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*("" if cell is None else str(cell) for cell in row))
    results.print(table)


def print_records(keys: tuple[str, ...], rows: Iterable[Iterable[object]], as_json: bool) -> None:
    if as_json:
        for row in rows:
            print(to_json(dict(zip(keys, row, strict=True))).decode())
    else:
        print_table(
            (key.replace("_", " ").capitalize() for key in keys), (map(_readable, row) for row in rows)
        )


def _readable(cell: object) -> object:
    if isinstance(cell, datetime):
        return f"{cell.astimezone():%Y-%m-%d %H:%M}"
    return "yes" * cell if isinstance(cell, bool) else cell

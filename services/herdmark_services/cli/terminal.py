"""What the commands share: options, the farm, and the two output streams."""

import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic_core import to_json
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table

from herdmark.errors import HerdmarkError
from herdmark.modalities import Modality

if TYPE_CHECKING:
    from herdmark.frames.depth_camera import DepthCamera
    from herdmark.herd.farm import Farm

FarmName = Annotated[str, typer.Option("--farm", help="The farm.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]
Known = Annotated[Modality, typer.Option(help="What the animals are known by.")]
Units = Annotated[str | None, typer.Option(help="Of depth files that do not say: mm, cm or m.")]
Lens = Annotated[
    str | None, typer.Option(metavar="FX,FY,CX,CY", help="Of depth files that do not say, in pixels.")
]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change a setting of the recipe.")
]

# Markup and emoji codes are off, so that a name such as "[red]" or ":cow:" is printed as it is.
results = Console(markup=False, emoji=False, highlight=False)
notes = Console(markup=False, emoji=False, highlight=False, stderr=True, soft_wrap=True)


def open_farm(name: str) -> "Farm":
    from herdmark.herd.farm import Farm, embedded_farm
    from herdmark_services.common.farms import locate
    from herdmark_services.common.settings import load_settings

    settings = load_settings()
    stores, row = locate(settings, name)
    if row:
        return Farm(stores, row)
    farm = embedded_farm(settings.home, name)
    notes.print(f"Created the farm {farm.name} in {settings.home}.")
    return farm


def existing_farm(name: str) -> "Farm":
    from herdmark.herd.farm import Farm
    from herdmark_services.common.farms import locate
    from herdmark_services.common.settings import load_settings

    stores, row = locate(load_settings(), name)
    if row is None:
        raise HerdmarkError(f"{name}: there is no such farm; see `herdmark farm list`")
    return Farm(stores, row)


def platform_farm(name: str) -> "Farm":
    farm = existing_farm(name)
    if farm.slug is None:
        raise HerdmarkError(f"{name}: the farm is embedded; `herdmark farm add` moves it to the platform")
    return farm


def depth_camera(modality: Modality, units: str | None, intrinsics: str | None) -> "DepthCamera":
    from herdmark.frames.depth_camera import DepthCamera

    if modality != "dorsal" and (units or intrinsics):
        raise HerdmarkError("--units and --intrinsics are for depth; add --modality dorsal")
    return DepthCamera.checked({"units": units, "intrinsics": intrinsics}, "--")


def changed(changes: list[str] | None) -> dict[str, str]:
    return {
        name.strip(): value.strip() for name, _, value in (change.partition("=") for change in changes or [])
    }


def agreed(question: str) -> bool:
    print(question, "[y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def progress() -> Progress:
    description = TextColumn("{task.description}", markup=False)
    columns = (
        description,
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    return Progress(*columns, console=notes, speed_estimate_period=120, redirect_stdout=False)


def tracker(bars: Progress) -> Callable[[Sequence[Any], str], Iterable[Any]]:
    return lambda items, doing: bars.track(items, description=doing)


def print_table(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*("" if cell is None else str(cell) for cell in row))
    results.print(table)


def print_records(
    keys: tuple[str, ...], rows: Iterable[Iterable[object]], as_json: bool, zone: tzinfo | None = None
) -> None:
    if as_json:
        for row in rows:
            print(to_json(dict(zip(keys, row, strict=True))).decode())
    else:
        print_table(
            (key.replace("_", " ").capitalize() for key in keys),
            ([_readable(cell, zone) for cell in row] for row in rows),
        )


def _readable(cell: object, zone: tzinfo | None) -> object:
    if isinstance(cell, list):
        return ", ".join(cell)
    if isinstance(cell, datetime):
        return f"{cell.astimezone(zone):%Y-%m-%d %H:%M}"
    return "yes" * cell if isinstance(cell, bool) else cell

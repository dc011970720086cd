"""The parts of herdmark bench that are about running a farm."""

import subprocess
import sys
import timeit
from pathlib import Path
from statistics import median
from typing import Annotated, Literal

import typer
from pydantic_core import to_json

from herdmark_services.cli.bench import OneObject, Shared, chosen
from herdmark_services.cli.bench import app as app
from herdmark_services.cli.terminal import Changes, changed, notes, progress, tracker

PARTS = ("real", "identity", "cameras", "surges", "growth")
Cows = Annotated[int, typer.Option(min=40, max=10_000)]
Seed = Annotated[int, typer.Option(min=0)]


@app.command()
def naming(
    footage: Literal["pens", "glimpses"] = "pens",
    seed: Seed = 0,
    as_json: OneObject = False,
) -> None:
    """The answers that it takes to name a herd of 50."""
    from herdmark.bench.naming import naming_cost

    with progress() as bars:
        cost = naming_cost(footage, seed, tracker(bars))
    _print(cost, as_json)


@app.command()
def alerts(cows: Cows = 400, as_json: OneObject = False) -> None:
    """How many cows raise an alert, when they change and when only the cameras do."""
    from herdmark.bench.simulated_days import alerted

    _print({"simulated": True, "rows": alerted(cows)}, as_json)


@app.command()
def identities(
    cows: Cows = 400,
    days: Annotated[int, typer.Option(min=1)] = 30,
    seed: Seed = 0,
    as_json: OneObject = False,
) -> None:
    """How many identities a herd with turnover comes to, when nobody names any."""
    from herdmark.bench import simulated_days

    with progress() as bars:
        found = simulated_days.identities(cows, days, seed, tracker(bars))
    _print({"simulated": True, **dict(found)}, as_json)


@app.command()
def console(
    cows: Cows = 400, days: Annotated[int, typer.Option(min=1)] = 365, as_json: OneObject = False
) -> None:
    """The time of each page and list, with a year in a throwaway PostgreSQL. It needs about 5 GB of disk."""
    from herdmark_services.bench.year import year_of
    from herdmark_services.common.settings import load_settings

    _print(year_of(cows, days, load_settings().programs, notes.print), as_json)


@app.command()
def speed(
    part: Annotated[list[str] | None, typer.Option(help=f"Of {', '.join(PARTS)}. By default, all.")] = None,
    taught_on: Annotated[Path | None, typer.Option(help="A video. By default, barn_clips/6.mp4.")] = None,
    measured_on: Annotated[
        Path | None, typer.Option(help="Another of that camera: barn_clips/7.mp4.")
    ] = None,
    cameras: Annotated[int, typer.Option(min=1, max=500, help="To stream at once.")] = 8,
    minutes: Annotated[float, typer.Option(min=0.1, help="To stream them for.")] = 10,
    herds: Annotated[int, typer.Option(min=1, max=50, help="To know again, at 11 minutes each.")] = 1,
    animals: Annotated[int, typer.Option(min=100, help="Of the large herd.")] = 10_000,
    seed: Seed = 0,
    changes: Changes = None,
    shared: Shared = Path("../shared"),
    as_json: OneObject = False,
) -> None:
    """What a camera costs, beside the paper's pipeline. It takes about 50 minutes, and all the cores."""
    from herdmark.frames.video import Video

    parts = chosen("--part", part, list(PARTS))
    clips = [taught_on or shared / "data/barn_clips/6.mp4", measured_on or shared / "data/barn_clips/7.mp4"]
    for clip in clips * ("real" in parts):
        Video(clip)

    from herdmark.bench.speed import bench, growth, identity
    from herdmark.training.recipe import read_recipe
    from herdmark_services.bench import load
    from herdmark_services.common.settings import load_settings

    recipe, figures = read_recipe("student", changed(changes)), {"help_s": _help_s()}
    with progress() as bars:
        if "real" in parts:
            figures |= bench.on_real_video(clips[0], clips[1], recipe, tracker(bars))
        if "identity" in parts:
            figures |= identity.on_simulated_video(seed, herds, recipe, tracker(bars))
        first, second = bench.pens(seed)
        student = (
            bench.student_of(first, recipe, tracker(bars)) if {"cameras", "surges"} & set(parts) else b""
        )
    if "cameras" in parts:
        figures |= load.steady_figures(
            second, student, cameras, minutes, load_settings().programs, notes.print
        )
    if "surges" in parts:
        figures |= load.surge_figures(second, student, cameras, load_settings().programs, notes.print)
    if "growth" in parts:
        figures |= growth.growth(animals)
    _print(figures, as_json)


def _help_s() -> float:
    command = [sys.executable, "-m", "herdmark_services.cli", "--help"]
    return round(
        median(timeit.repeat(lambda: subprocess.run(command, capture_output=True, check=True), number=1)), 2
    )


def _print(figures: object, as_json: bool) -> None:
    print(to_json(figures, indent=None if as_json else 2).decode())

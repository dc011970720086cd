"""herdmark camera and herdmark dead-letters"""

from typing import Annotated

import typer

from herdmark_services.cli.terminal import AsJson, FarmName, existing_farm, platform_farm, print_records

app = typer.Typer(help="A farm's cameras.", no_args_is_help=True)
dead_letters = typer.Typer(help="Messages that could not be processed.", no_args_is_help=True)


@app.command("list")
def list_cameras(farm: FarmName, as_json: AsJson = False) -> None:
    """List the cameras, with the capture time of each one's newest frame."""
    from herdmark.herd import cameras, students
    from herdmark.pipeline.drift import drifts

    with existing_farm(farm).reading() as books:
        rises = {name: drift.rise for name, drift in drifts(books).items()}
        rows = [
            (
                c.name,
                c.last_frame,
                c.doubtful,
                students.watcher(books, c),
                c.student and c.agreement,
                rises.get(c.name),
                cameras.apart_from(books, c.name),
            )
            for c in cameras.cameras(books)
        ]
    print_records(
        ("camera", "last_frame", "unreliable", "watcher", "agreement", "drift", "apart_from"),
        rows,
        as_json,
        books.farm.zone,
    )


@app.command()
def apart(
    names: Annotated[list[str], typer.Argument(metavar="CAMERA...")],
    farm: FarmName,
    undo: Annotated[bool, typer.Option("--undo", help="They may overlap after all.")] = False,
) -> None:
    """Declare that no two of these cameras overlap, so that no animal is on two of them at once."""
    from herdmark.herd import cameras
    from herdmark.names import clean_name

    with existing_farm(farm).writing() as books:
        cameras.declare(books, {clean_name(name, "a camera") for name in names}, not undo)
    print(
        "These cameras may overlap." if undo else "From now on, no animal is on two of these cameras at once."
    )


@app.command()
def gaps(farm: FarmName, as_json: AsJson = False) -> None:
    """List the times that were not seen, and why."""
    from herdmark.herd.gaps import gaps

    with existing_farm(farm).reading() as books:
        rows = [(gap.camera, gap.cause, gap.start, gap.end, gap.frames) for gap in gaps(books)]
    print_records(("camera", "cause", "start", "end", "frames_lost"), rows, as_json, books.farm.zone)


@dead_letters.command("list")
def list_dead_letters(farm: FarmName, as_json: AsJson = False) -> None:
    """List them, with the reason for each."""
    from herdmark_services.common.broker import Broker
    from herdmark_services.common.dead_letters import waiting
    from herdmark_services.common.settings import load_settings

    opened = platform_farm(farm)
    letters = waiting(Broker.of(load_settings()), str(opened.slug))
    rows = ((letter.time, letter.origin, len(letter.value), letter.reason) for letter in letters)
    print_records(("time", "origin", "bytes", "reason"), rows, as_json, opened.zone)


@dead_letters.command()
def replay(farm: FarmName) -> None:
    """Try them all again. Those that fail again come back."""
    from herdmark_services.common.broker import Broker
    from herdmark_services.common.dead_letters import replay
    from herdmark_services.common.settings import load_settings

    slug = str(platform_farm(farm).slug)
    print(f"Sent to the backlog: {replay(Broker.of(load_settings()), slug)}.")

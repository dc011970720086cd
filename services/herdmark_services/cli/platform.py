"""herdmark up, status, down, run and edge"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from herdmark.errors import HerdmarkError
from herdmark_services.cli.terminal import AsJson, notes, print_records


def up(
    foreground: Annotated[
        bool, typer.Option("--foreground", help="Stay, restart what dies, and stop it all on a signal.")
    ] = False,
) -> None:
    """Start the platform on this machine, or whatever of it is not running."""
    from herdmark.vision.hub import ALWAYS_NEEDED, fetched
    from herdmark_services.common.settings import Port, from_environment
    from herdmark_services.local.stack import Stack

    stack = Stack.configured(from_environment(), notes.print)
    if "serve" in stack.local:
        for model in ALWAYS_NEEDED:
            fetched(*model)
    stack.up()
    print(f"The platform is up, with its data in {stack.settings.platform}. Next: herdmark farm add NAME")
    print(f"The console is at http://{stack.settings.listen}:{stack.settings.port(Port.CONSOLE)}/")
    print("`herdmark key add` makes a key for it.", flush=True)
    if foreground:
        stack.supervise()


def status(as_json: AsJson = False) -> None:
    """Say whether each part of the platform is ready. Fails if one is not."""
    from herdmark_services.common.settings import load_settings
    from herdmark_services.local.stack import PARTS, Stack, Status

    statuses = list(map(Stack(load_settings(), notes.print).status, PARTS))
    print_records(Status._fields, statuses, as_json)
    raise typer.Exit(not all(status.ready for status in statuses))


def down() -> None:
    """Stop what `up` started. The data stays."""
    from herdmark_services.common.settings import load_settings
    from herdmark_services.local.stack import Stack

    Stack(load_settings(), notes.print).down()
    print("The platform is down.")


def run(
    name: Annotated[
        Literal["ingest", "serve", "jobs", "api"], typer.Argument(metavar="ingest|serve|jobs|api")
    ],
) -> None:
    """Run one of the platform's services in the foreground."""
    from herdmark_services.common.service import running
    from herdmark_services.common.settings import Port, load_settings

    if name == "ingest":
        from herdmark_services.ingest.worker import run_ingest as work
    elif name == "serve":
        from herdmark_services.serve.head import run_serve as work
    elif name == "api":
        from herdmark_services.api.server import run_api as work
    else:
        from herdmark_services.jobs.housekeeping import run_jobs as work

    settings = load_settings()
    with running(name, settings.listen, settings.port(Port[name.upper()])) as service:
        work(settings, service)


def edge(file: Annotated[Path, typer.Argument(help="From `farm add`, with the cameras filled in.")]) -> None:
    """Send a farm's cameras to the platform."""
    from herdmark_services.common.edge_file import EdgeFile
    from herdmark_services.common.service import running
    from herdmark_services.common.settings import load_settings
    from herdmark_services.edge.agent import run_edge

    config, settings = EdgeFile.read(file), load_settings()
    if not config.cameras:
        raise HerdmarkError(f"{file}: it names no camera; add a [[cameras]] block for each")
    with running("edge", settings.listen, config.metrics_port) as service:
        run_edge(config, settings.home, service)

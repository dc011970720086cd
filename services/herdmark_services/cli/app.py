"""The commands, and the one place where a failure becomes a message.

Commands import the library when they run, because torch takes seconds to load and `--help` should not wait.
"""

import os
import sys

import typer

from herdmark.errors import HerdmarkError
from herdmark_services.cli import (
    adapt,
    bench_farm,
    cameras,
    console,
    demo,
    distil,
    farm,
    gallery,
    herd,
    identify,
    jobs,
    models,
    operating,
    photographs,
    platform,
    rehearsals,
    train,
)

app = typer.Typer(
    help="Tells a farm which animal is which, from cameras alone.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(identify.identify)
app.command()(photographs.enroll)
app.command()(photographs.match)
app.command()(photographs.verify)
app.command()(herd.name)
app.command()(herd.sightings)
app.add_typer(herd.app, name="herd")
app.add_typer(gallery.app, name="gallery")
app.command()(console.console)
app.add_typer(console.keys_app, name="key")
app.command()(console.export)
app.command()(train.train)
app.add_typer(train.app, name="model")
app.command()(distil.distil)
app.command()(adapt.adapt)
app.add_typer(jobs.app, name="jobs")
app.command()(models.evaluate)
app.add_typer(bench_farm.app, name="bench")
app.command()(models.pretrain)
app.command()(demo.demo)
app.command()(platform.up)
app.command()(platform.status)
app.command()(platform.down)
app.command()(platform.run)
app.add_typer(farm.app, name="farm")
app.command()(platform.edge)
app.add_typer(cameras.app, name="camera")
app.add_typer(cameras.dead_letters, name="dead-letters")
app.command()(operating.doctor)
app.command()(operating.backup)
app.command()(operating.restore)
app.command()(operating.migrate)
app.add_typer(operating.hub, name="hub")
app.command()(rehearsals.drill)
app.command()(rehearsals.platform_demo)

QUIET_LIBRARIES = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_VERBOSITY": "error",
    "TRANSFORMERS_VERBOSITY": "error",
}


def main() -> None:
    os.environ.update(QUIET_LIBRARIES | dict(os.environ))
    try:
        app()
    except HerdmarkError as error:
        sys.exit(f"herdmark: {error}")
    except OSError as error:
        sys.exit(f"herdmark: {error.filename}: {error.strerror}" if error.filename else f"herdmark: {error}")

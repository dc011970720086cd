"""herdmark train and herdmark model"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from herdmark.errors import HerdmarkError
from herdmark_services.cli import running
from herdmark_services.cli.terminal import (
    AsJson,
    Changes,
    FarmName,
    changed,
    existing_farm,
    notes,
    open_farm,
    print_records,
    progress,
    tracker,
)

if TYPE_CHECKING:
    from herdmark.herd.farm import Farm
    from herdmark.training.gate import Verdict

app = typer.Typer(help="The models trained for a farm.", no_args_is_help=True)

Number = Annotated[int, typer.Argument(help="From `model list`.")]
Check = Annotated[Path | None, typer.Option(help="More labelled data for the gate to measure on.")]


def train(
    recipe: Annotated[
        str,
        typer.Argument(
            help="A file, or coat, face, muzzle, dorsal, pose or segment; add -paper for the paper's."
        ),
    ],
    farm: FarmName,
    data: Annotated[str | None, typer.Option(help="A folder, or s3://BUCKET/FOLDER on the platform.")] = None,
    check: Check = None,
    workers: running.Workers = None,
    tune: running.Tune = False,
    changes: Changes = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder for the recipe, the curve and the report.")
    ] = None,
) -> None:
    """Train a model and, if it passes the gate, make it the farm's. Run it again to resume."""
    from herdmark.training.recipe import read_recipe

    settings = read_recipe(recipe, changed(changes))
    if tune and not settings.search:
        raise HerdmarkError(f"{recipe}: --tune needs a [search] table in the recipe")
    if out:
        out.mkdir(parents=True, exist_ok=True)

    from herdmark.herd import registry
    from herdmark.training import run

    opened = open_farm(farm)
    with progress() as bars:
        course = run.course_of(settings, tracker(bars))
        with _folder(data) as folder:
            job = run.Job.prepared(opened, settings, folder, course.track)
        given = course.read_evidence(opened, check) if check else []
        if tune and not course.is_enough(job.trial({}).held_out):
            raise HerdmarkError(
                f"{data or farm}: too little for a search, which needs its own {course.needs}"
            )
        if not run.evidence_for(opened, course, job.marks, job.held_out, given):
            notes.print(f"The gate will refuse this model: it needs {course.needs}.")
        with opened.writing() as books:
            model = registry.begin(
                books, job.digest + "+search" * tune, settings.model_dump(), job.data, job.marks
            )
        job = replace(job, recipe=type(settings)(**model.recipe), number=model.number)
        if model.checkpoint:
            notes.print(f"Resuming model {model.number} from its checkpoint.")
        if model.weights is None:
            running.trained(
                opened, job, workers or (1 if opened.slug else None), tune and not model.trials, bars
            )
        verdict = run.judge(opened, course, model.number, job.held_out, given)
    if out:
        write_report(opened, model.number, out)
    _conclude(opened, model.number, settings.family, verdict)


@contextmanager
def _folder(data: str | None) -> Iterator[Path | None]:
    from herdmark_services.common.settings import load_settings
    from herdmark_services.common.stores import bucket_of

    if not (data and data.startswith("s3://")):
        yield Path(data) if data else None
        return
    name, _, prefix = data.removeprefix("s3://").strip("/").partition("/")
    settings = load_settings()
    if name == settings.s3_bucket and prefix.partition("/")[0] in ("", "farms"):
        raise HerdmarkError(
            f"{data}: that holds the farms' own objects; leave out --data to train on this farm's"
        )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "data")
        bucket_of(settings.model_copy(update={"s3_bucket": name})).download(prefix, folder)
        try:
            yield folder
        except HerdmarkError as error:
            raise HerdmarkError(str(error).replace(str(folder), data.rstrip("/"))) from None


def _conclude(farm: "Farm", number: int, family: str, verdict: "Verdict") -> None:
    if not verdict.passed:
        raise HerdmarkError(
            f"the gate refused model {number}, and {farm.name} keeps the one it has: {verdict}"
        )
    print(f"Model {number} is the {family} model of {farm.name}: {verdict}.")


@app.command("list")
def list_models(farm: FarmName, as_json: AsJson = False) -> None:
    """List them. A family with no live one has the model that the farm began with."""
    from herdmark.herd import registry

    with existing_farm(farm).reading() as books:
        rows = [
            (m.number, m.family, m.recipe["network"], registry.state_of(books, m), m.data, m.created_at)
            for m in registry.models(books)
        ]
    print_records(("model", "family", "network", "state", "data", "created"), rows, as_json, books.farm.zone)


@app.command()
def promote(number: Number, farm: FarmName, check: Check = None) -> None:
    """Pass a model through the gate again and, if it passes, make it the farm's."""
    from herdmark.training import run

    course = run.course_for(opened := existing_farm(farm), number)
    given = course.read_evidence(opened, check) if check else []
    _conclude(opened, number, course.recipe.family, run.judge(opened, course, number, [], given))


@app.command()
def rollback(
    farm: FarmName,
    family: Annotated[
        Literal["coat", "face", "muzzle", "dorsal", "segment", "pose"] | None,
        typer.Argument(
            metavar="[coat|face|muzzle|dorsal|segment|pose]", help="Needed if several have been replaced."
        ),
    ] = None,
) -> None:
    """Go back to the model before, and withdraw what the newer one taught the gallery."""
    from herdmark.training import promotion

    with (opened := existing_farm(farm)).reading() as books:
        families = [family] if family else [name for name, keys in books.row.earlier_models.items() if keys]
    if len(families) != 1:
        raise HerdmarkError(
            f"{farm}: say which, {' or '.join(families)}" if families else f"{farm}: no model was replaced"
        )
    promotion.roll_back(opened, families[0])
    print(f"{opened.name} has its earlier {families[0]} model again.")


@app.command()
def report(number: Number, farm: FarmName, out: Annotated[Path, typer.Option(help="The folder.")]) -> None:
    """Write out a run's recipe, curve and report."""
    write_report(existing_farm(farm), number, out)


def write_report(farm: "Farm", number: int, out: Path) -> None:
    import tomli_w

    from herdmark.herd import registry

    with farm.reading() as books:
        model = registry.numbered(books, number)
    if not model.report or not model.curve:
        raise HerdmarkError(f"model {number}: it has not been through the gate, and has no report yet")
    out.mkdir(parents=True, exist_ok=True)
    (out / "recipe.toml").write_text(tomli_w.dumps(model.recipe))
    (out / "curve.csv").write_text(
        "step,loss\n" + "".join(f"{n},{x}\n" for n, x in enumerate(model.curve["loss"], 1))
    )
    (out / "report.html").write_bytes(farm.objects.get(model.report))
    notes.print(f"Report: {out / 'report.html'}")

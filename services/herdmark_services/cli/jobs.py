"""herdmark jobs"""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from herdmark.errors import HerdmarkError
from herdmark.modalities import CLOSE_UPS, MODALITIES
from herdmark_services.cli import running
from herdmark_services.cli.terminal import (
    AsJson,
    Changes,
    FarmName,
    Known,
    changed,
    existing_farm,
    notes,
    print_records,
    progress,
)

app = typer.Typer(help="The jobs that keep each farm's models current.", no_args_is_help=True)


@app.command()
def monthly(workers: running.Workers = None, changes: Changes = None, as_json: AsJson = False) -> None:
    """Renew the models of every farm that is due. Fails if any farm's turn does."""
    from herdmark.herd import adaptations
    from herdmark.training.adaptation.monthly import Monthly
    from herdmark.training.adaptation.recipe import AdaptRecipe
    from herdmark.training.closeups.monthly import MonthlyCloseUps
    from herdmark.training.recipe import read_as, read_recipe
    from herdmark_services.common.settings import load_settings
    from herdmark_services.common.stores import monthly_rules, stores_of

    settings = load_settings()
    recipe = read_as(AdaptRecipe, settings.monthly_recipe, changed(changes))
    on_platform, workers = bool(settings.database_url), workers or settings.monthly_workers
    close_ups = {m: read_recipe(getattr(settings, f"monthly_{m}_recipe")) for m in CLOSE_UPS}
    if wrong := [modality for modality, own in close_ups.items() if own.family != modality]:
        raise HerdmarkError(
            f"HERDMARK_MONTHLY_{wrong[0].upper()}_RECIPE: it is not a recipe for a {wrong[0]} model"
        )
    stores, rules = stores_of(on_platform), monthly_rules(settings)
    with progress() as bars, running.adapting(on_platform, workers, False, bars) as trainer:
        turns = list(Monthly(stores, recipe, rules, trainer).run().items())
    with progress() as bars, adaptations.alone(stores):
        train = partial(
            running.trained, workers=workers or (1 if on_platform else None), search=False, bars=bars
        )
        farms = [farm for farm, _ in turns]
        for modality, own in close_ups.items():
            turns += (
                MonthlyCloseUps(modality=modality, recipe=own, rules=rules, trainer=train).run(farms).items()
            )
    rows = [(farm.name, turn.modality, turn.month, turn.state, turn.model, turn.note) for farm, turn in turns]
    print_records(("farm", "modality", "month", "state", "model", "note"), rows, as_json)
    if failed := sorted({farm.name for farm, turn in turns if turn.state in ("failed", "begun")}):
        raise HerdmarkError(f"the job failed for {', '.join(failed)}; the other farms are done")


@app.command()
def students(as_json: AsJson = False) -> None:
    """Distil a student for every live camera that has enough new frames from the teacher."""
    from herdmark.herd.students import due
    from herdmark.training.frames.distillation import distil_kept
    from herdmark.training.recipe import read_recipe
    from herdmark_services.common.settings import load_settings
    from herdmark_services.common.stores import open_farms, platform_stores

    settings = load_settings()
    recipe, rows = read_recipe(settings.student_recipe), list[tuple[str, str, bool, str]]()
    for farm in open_farms(platform_stores(settings), {}).values():
        with farm.reading() as books:
            cameras = [camera.name for camera in due(books)]
        for camera in cameras:
            try:
                if outcome := distil_kept(farm, camera, recipe):
                    rows.append((farm.name, camera, outcome.passed, str(outcome)))
            except HerdmarkError as error:  # One camera's trouble is not another's.
                rows.append((farm.name, camera, False, str(error)))
    print_records(("farm", "camera", "took_over", "note"), rows, as_json)


@app.command()
def submit(manifest: Annotated[Path, typer.Argument(help="A RayJob.")]) -> None:
    """In a Kubernetes pod, have the cluster run the monthly job."""
    from herdmark_services.jobs import submitting

    print(f"Submitted: {submitting.submit(manifest)}")


@app.command("list")
def list_turns(farm: FarmName, as_json: AsJson = False) -> None:
    """List what the monthly job has done for a farm."""
    from herdmark.herd import turns

    with existing_farm(farm).reading() as books:
        rows = [
            (modality, turn.month, turn.state, turn.model, turn.new_crops, turn.note)
            for modality in MODALITIES
            for turn in turns.turns(books, modality)
        ]
    print_records(("modality", "month", "state", "model", "new_crops", "note"), rows, as_json)


@app.command()
def report(
    farm: FarmName,
    out: Annotated[Path, typer.Option(help="The folder.")],
    month: Annotated[str | None, typer.Option(help="From `jobs list`. By default, the latest.")] = None,
    modality: Known = "coat",
) -> None:
    """Write out a farm's report."""
    from herdmark.herd import turns

    with (opened := existing_farm(farm)).reading() as books:
        reports = [
            turn.report
            for turn in turns.turns(books, modality)
            if turn.report and month in (None, turn.month)
        ]
    if not reports:
        raise HerdmarkError(f"{farm}: there is no such report; see `herdmark jobs list`")
    out.mkdir(parents=True, exist_ok=True)
    (out / "report.html").write_bytes(opened.objects.get(reports[-1]))
    notes.print(f"Report: {out / 'report.html'}")


@app.command()
def shared(as_json: AsJson = False) -> None:
    """List the shared models, and the farms whose pictures are in each."""
    from sqlalchemy import select

    from herdmark.herd import adaptations
    from herdmark.stores.tables import FarmRow
    from herdmark_services.common.settings import load_settings
    from herdmark_services.common.stores import stores_of

    with stores_of(bool(load_settings().database_url)).reading() as session:
        names = {row.prefix: row.name for row in session.scalars(select(FarmRow).filter_by(state="open"))}
        rows = [
            (row.month, sorted(names.get(prefix, "(removed)") for prefix in row.contributors), row.halted)
            for row in adaptations.shared_models(session)
        ]
    print_records(("month", "contributors", "halted"), rows, as_json)

"""herdmark jobs"""

from pathlib import Path
from typing import Annotated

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
    print_records,
    progress,
)

app = typer.Typer(help="The job that keeps each farm's model current.", no_args_is_help=True)


@app.command()
def monthly(workers: running.Workers = None, changes: Changes = None, as_json: AsJson = False) -> None:
    """Adapt the model of every farm that is due. Fails if any farm's turn does."""
    from herdmark.training.adaptation.monthly import Monthly
    from herdmark.training.adaptation.recipe import AdaptRecipe
    from herdmark.training.recipe import read_as
    from herdmark_services.common.settings import load_settings
    from herdmark_services.common.stores import monthly_rules, stores_of

    settings = load_settings()
    recipe = read_as(AdaptRecipe, settings.monthly_recipe, changed(changes))
    on_platform, workers = bool(settings.database_url), workers or settings.monthly_workers
    with progress() as bars, running.adapting(on_platform, workers, False, bars) as trainer:
        turns = Monthly(stores_of(on_platform), recipe, monthly_rules(settings), trainer).run()
    rows = [(farm.name, turn.month, turn.state, turn.model, turn.note) for farm, turn in turns.items()]
    print_records(("farm", "month", "state", "model", "note"), rows, as_json)
    if failed := [farm.name for farm, turn in turns.items() if turn.state in ("failed", "begun")]:
        raise HerdmarkError(f"the job failed for {', '.join(failed)}; the other farms are done")


@app.command("list")
def list_turns(farm: FarmName, as_json: AsJson = False) -> None:
    """List what the monthly job has done for a farm."""
    from herdmark.herd import turns

    with existing_farm(farm).reading() as books:
        rows = [
            (turn.month, turn.state, turn.model, turn.new_crops, turn.note) for turn in turns.turns(books)
        ]
    print_records(("month", "state", "model", "new_crops", "note"), rows, as_json)


@app.command()
def report(
    farm: FarmName,
    out: Annotated[Path, typer.Option(help="The folder.")],
    month: Annotated[str | None, typer.Option(help="From `jobs list`. By default, the latest.")] = None,
) -> None:
    """Write out a farm's report."""
    from herdmark.herd import turns

    with (opened := existing_farm(farm)).reading() as books:
        reports = [turn.report for turn in turns.turns(books) if turn.report and month in (None, turn.month)]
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

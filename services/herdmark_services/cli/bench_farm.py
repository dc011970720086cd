"""The parts of herdmark bench that are about running a farm. All of them are simulated."""

from typing import Annotated

import typer
from pydantic_core import to_json

from herdmark_services.cli.bench import OneObject
from herdmark_services.cli.bench import app as app
from herdmark_services.cli.terminal import notes, progress

Cows = Annotated[int, typer.Option(min=40, max=10_000)]


@app.command()
def naming(seed: Annotated[int, typer.Option(min=0)] = 0, as_json: OneObject = False) -> None:
    """The answers that it takes to name a herd of 50."""
    from herdmark.training.naming_bench import naming_cost

    with progress() as bars:
        cost = naming_cost(seed, lambda items, doing: bars.track(items, description=doing))
    _print(cost, as_json)


@app.command()
def alerts(cows: Cows = 400, as_json: OneObject = False) -> None:
    """How many cows raise an alert, when they change and when only the cameras do."""
    from herdmark.evaluation.simulated_days import alerted

    _print({"simulated": True, "rows": alerted(cows)}, as_json)


@app.command()
def identities(
    cows: Cows = 400, days: Annotated[int, typer.Option(min=1)] = 30, as_json: OneObject = False
) -> None:
    """How many identities a herd with turnover comes to, when nobody names any."""
    from herdmark.evaluation import simulated_days

    with progress() as bars:
        found = simulated_days.identities(
            cows, days, lambda items, doing: bars.track(items, description=doing)
        )
    _print({"simulated": True, **dict(found)}, as_json)


@app.command()
def console(
    cows: Cows = 400, days: Annotated[int, typer.Option(min=1)] = 365, as_json: OneObject = False
) -> None:
    """The time of each page and list, with a year in a throwaway PostgreSQL. It needs about 5 GB of disk."""
    from herdmark_services.common.settings import load_settings
    from herdmark_services.local.year import year_of

    _print(year_of(cows, days, load_settings().programs, notes.print), as_json)


def _print(figures: object, as_json: bool) -> None:
    print(to_json(figures, indent=None if as_json else 2).decode())

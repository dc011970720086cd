"""herdmark bench"""

from typing import Annotated

import typer
from pydantic_core import to_json

from herdmark.errors import HerdmarkError
from herdmark_services.cli.terminal import Changes, changed, print_records, progress

app = typer.Typer(help="Figures, measured in this run.", no_args_is_help=True)


@app.command()
def views(
    recipe: Annotated[str, typer.Option(help="A coat recipe.")] = "coat",
    changes: Changes = None,
    seeds: Annotated[int, typer.Option(min=1)] = 3,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """The coat paper's experiment on simulated cows: with and without conditioning on the view."""
    from herdmark.training.recipe import read_recipe
    from herdmark.training.views_experiment import views_experiment

    settings = read_recipe(recipe, changed(changes))
    if settings.family != "coat":
        raise HerdmarkError(f"{recipe}: not a recipe for a coat model")
    with progress() as bars:
        rows = [
            row
            for seed in range(seeds)
            for row in views_experiment(
                settings, seed, lambda items, doing: bars.track(items, description=doing)
            )
        ]
    if as_json:
        print(to_json({"simulated": True, "rows": rows}).decode())
    else:
        table = ((r.seed, r.conditioned, r.references, r.rank1) for r in rows)
        print_records(("seed", "conditioned", "references", "rank-1_(simulated)"), table, as_json=False)

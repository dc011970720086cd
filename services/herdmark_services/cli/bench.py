"""herdmark bench"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from pydantic import BaseModel
from pydantic_core import to_json

from herdmark.errors import HerdmarkError
from herdmark_services.cli.running import shown
from herdmark_services.cli.terminal import Changes, changed, notes, print_records, progress, tracker

app = typer.Typer(help="Figures, measured in this run.", no_args_is_help=True)

OneObject = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Shared = Annotated[
    Path, typer.Option(envvar="HERDMARK_SHARED", help="The folder whose data/ has the real sets.")
]


@app.command()
def views(
    recipe: Annotated[str, typer.Option(help="A coat recipe.")] = "coat",
    changes: Changes = None,
    seeds: Annotated[int, typer.Option(min=1)] = 3,
    as_json: OneObject = False,
) -> None:
    """The coat paper's experiment on simulated cows: with and without conditioning on the view."""
    from herdmark.bench.views import views_experiment
    from herdmark.training.recipe import read_recipe

    settings = read_recipe(recipe, changed(changes))
    if settings.family != "coat":
        raise HerdmarkError(f"{recipe}: not a recipe for a coat model")
    with progress() as bars:
        rows = [row for seed in range(seeds) for row in views_experiment(settings, seed, tracker(bars))]
    if as_json:
        print(to_json({"simulated": True, "rows": rows}).decode())
    else:
        table = ((r.seed, r.conditioned, r.references, r.rank1) for r in rows)
        print_records(("seed", "conditioned", "references", "rank-1_(simulated)"), table, as_json=False)


@app.command()
def adapt(
    data: Annotated[
        list[str] | None, typer.Option(help="coat_opencows, faces or simulated. By default, all.")
    ] = None,
    method: Annotated[
        list[str] | None, typer.Option(help="Such as direct or cumda. By default, all.")
    ] = None,
    seeds: Annotated[
        int, typer.Option(min=1, max=100, help="For direct and cumda. The others have one.")
    ] = 3,
    recipe: Annotated[str, typer.Option(help="An adaptation recipe.")] = "bench",
    changes: Changes = None,
    from_default: Annotated[
        bool, typer.Option("--from-default", help="Start from the default weights, not from a source model.")
    ] = False,
    shared: Shared = Path("../shared"),
    as_json: OneObject = False,
) -> None:
    """The CUMDA paper's comparison. Run it again to resume: its work is kept in HERDMARK_HOME/bench."""
    from herdmark.bench.adaptation.comparison import METHODS, Bench
    from herdmark.bench.adaptation.sets import SETS, is_present
    from herdmark.training.adaptation.recipe import AdaptRecipe
    from herdmark.training.recipe import read_as
    from herdmark_services.common.settings import load_settings

    settings, real = read_as(AdaptRecipe, recipe, changed(changes)), shared / "data"
    sets = _at_hand(data, {name: is_present(name, real) for name in SETS}, real)
    methods = chosen("--method", method, list(METHODS))
    rows, gate = [], None
    with progress() as bars:
        for name in sets:
            bench = Bench(
                name, settings, from_default, real, load_settings().home / "bench", partial(shown, bars)
            )
            for each in (own := [each for each in methods if each in bench.methods]):
                rows += bench.rows(each, seeds if each in ("direct", "cumda") else 1)
            if name == "simulated" and "direct" in own:
                gate = bench.agreement(own)
    if not rows:
        raise HerdmarkError(f"--method {methods[0]}: it needs tracks, which only the simulated farms have")
    if as_json:
        unlabelled, labelled = (
            [r for r in rows if (r.method == "labelled") == given] for given in (False, True)
        )
        print(to_json({"rows": unlabelled, "with_labels": labelled, "gate": gate}).decode())
    else:
        table = ((r.data, r.method, r.domain, r.role, r.map, r.rank1) for r in rows)
        print_records(("data", "method", "domain", "role", "mAP", "rank-1"), table, as_json=False)
        if gate:
            print(gate)


@app.command()
def fewshot(
    data: Annotated[
        list[str] | None, typer.Option(help="Such as face_holstein or simulated_muzzles. By default, all.")
    ] = None,
    method: Annotated[
        list[str] | None, typer.Option(help="Such as maml or ccomaml. By default, all.")
    ] = None,
    episodes: Annotated[int, typer.Option(min=1, max=100_000)] = 600,
    changes: Changes = None,
    shared: Shared = Path("../shared"),
    as_json: OneObject = False,
) -> None:
    """The CCoMAML paper's comparison. Run it again to resume: its work is kept in HERDMARK_HOME/bench."""
    from herdmark.bench.closeups.comparison import METHODS, MUZZLES, SETS, Bench
    from herdmark_services.common.settings import load_settings

    real = shared / "data"
    present = {name: all(part == MUZZLES or (real / part).is_dir() for part in SETS[name]) for name in SETS}
    sets, methods = _at_hand(data, present, real), chosen("--method", method, list(METHODS))
    with progress() as bars:
        bench = Bench(changed(changes), episodes, real, load_settings().home / "bench", partial(shown, bars))
        rows = [row for name in sets for each in methods for row in bench.rows(name, each)]
    _print_rows(rows, as_json)


@app.command()
def dorsal(
    data: Annotated[
        list[str] | None, typer.Option(help="simulated_pigs or real_backs. By default, both.")
    ] = None,
    method: Annotated[
        list[str] | None, typer.Option(help="Such as default or pointmlp. By default, all.")
    ] = None,
    recipe: Annotated[str, typer.Option(help="For the point networks.")] = "dorsal-points",
    changes: Changes = None,
    scale: Annotated[
        float, typer.Option(min=0.6, max=1.2, help="Of the simulated pigs: 1 is a finisher.")
    ] = 1,
    shared: Shared = Path("../shared"),
    as_json: OneObject = False,
) -> None:
    """Pigs by their backs, in simulated passes. Run it again to resume the training."""
    from herdmark.bench.backs.comparison import METHODS, REAL, SIMULATED, Bench, real_frames
    from herdmark.training.recipe import read_recipe
    from herdmark_services.common.settings import load_settings

    settings, real = read_recipe(recipe, changed(changes)), shared / "data"
    if settings.family != "dorsal" or settings.network == "compact":
        raise HerdmarkError(f"{recipe}: not a recipe for a point network")
    sets = _at_hand(data, {SIMULATED: True, REAL: bool(real_frames(real))}, real)
    methods = chosen("--method", method, METHODS)
    with progress() as bars:
        bench = Bench(
            settings,
            scale,
            real,
            load_settings().home / "bench",
            partial(shown, bars),
            tracker(bars),
        )
        rows, frame_ms = [row for name in sets for row in bench.rows(name, methods)], bench.frame_to_name_ms()
    if as_json:
        print(to_json({"simulated": True, "rows": rows, "frame_to_name_ms": frame_ms}).decode())
    else:
        _print_rows(rows, as_json=False)
        print(f"Every pass is simulated. From a depth frame to a name: {frame_ms} ms.")


@app.command()
def enroll(herd: Annotated[int, typer.Option(min=1, max=100_000)] = 1000, as_json: OneObject = False) -> None:
    """The time for one animal to join a simulated herd by muzzle or face, and for a match."""
    from herdmark.bench.closeups.timing import timed
    from herdmark.modalities import CLOSE_UPS

    _print_rows([timed(modality, herd) for modality in CLOSE_UPS], as_json)


@app.command()
def cluster(
    crops: Annotated[int, typer.Option(min=100, max=1_000_000)] = 100_000, as_json: OneObject = False
) -> None:
    """The time and memory that it takes to cluster one farm's crops. Their embeddings are simulated."""
    from herdmark.bench.adaptation.clustering import clustering_cost

    cost = clustering_cost(crops)
    print(cost.model_dump_json() if as_json else cost)


def _print_rows(rows: Sequence[BaseModel], as_json: bool) -> None:
    if as_json:
        print(to_json({"rows": rows}).decode())
    else:
        print_records(tuple(dict(rows[0])), (dict(row).values() for row in rows), as_json=False)


def _at_hand(given: list[str] | None, present: dict[str, bool], real: Path) -> list[str]:
    sets = chosen("--data", given, list(present))
    for name in [name for name in sets if not present[name]]:
        if given:
            raise HerdmarkError(f"{real}: it does not have {name}; name another folder with --shared")
        notes.print(f"{name} is left out, because it is not in {real}.")
    return [name for name in sets if present[name]]


def chosen(option: str, given: list[str] | None, known: list[str]) -> list[str]:
    names = {name.strip().lower() for text in given or known for name in text.split(",")}
    if unknown := names.difference(known):
        raise HerdmarkError(f"{option} {min(unknown)}: choose from {', '.join(known)}")
    return [name for name in known if name in names]

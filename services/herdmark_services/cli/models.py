"""herdmark evaluate and herdmark pretrain"""

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from herdmark.errors import HerdmarkError
from herdmark_services.cli.terminal import notes, open_farm, print_table, progress

if TYPE_CHECKING:
    from herdmark.evaluation.metrics import Evaluation, Figure


def evaluate(
    data: Annotated[
        Path, typer.Argument(help="An index.csv, or a folder with a sub-folder for each animal.")
    ],
    farm: Annotated[str | None, typer.Option(help="Use this farm's models, not the defaults.")] = None,
    split: Annotated[
        str | None, typer.Option(help="The index's rows to use: test by default, or all.")
    ] = None,
    role: Annotated[
        str | None, typer.Option(help="The index's column of reference and query: role by default.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Measure accuracy on pictures of known animals. No gallery is changed."""
    from herdmark.evaluation.dataset import read_dataset
    from herdmark.frames.picture import Still

    items = read_dataset(data, split, role)
    for item in items:
        Still(item.path)

    from herdmark.evaluation.pictures import evaluate_pictures
    from herdmark.vision.teacher import Teacher
    from herdmark.weights import default_weights

    teacher, weights = Teacher(), open_farm(farm).weights if farm else default_weights
    with progress() as bars:
        evaluation, crowded = evaluate_pictures(bars.track(items, description="Embedding"), teacher, weights)
    for path in crowded:
        notes.print(f"{path}: left out, because it shows several animals.")
    if as_json:
        print(evaluation.model_dump_json())
    else:
        _print(evaluation)


def _print(evaluation: "Evaluation") -> None:
    print(f"{evaluation.animals} animals, {evaluation.references} references, {evaluation.queries} queries.")
    print("In brackets: 95% intervals over animals.\n")
    closed = [(f"Rank-{n}", _shown(figure)) for n, figure in evaluation.rank.items()]
    print_table(("Closed set", ""), [*closed, ("mAP", _shown(evaluation.mean_average_precision))])
    print("\nOpen set, with each third of the animals left out in turn:")
    points = [
        (
            f"{p.threshold}{'*' * (p == evaluation.default)}",
            *map(_shown, (p.named_correctly, p.named_wrongly, p.strangers_named)),
        )
        for p in evaluation.open_set
    ]
    print_table(("Threshold", "Named correctly", "Named wrongly", "Strangers named"), points)
    print(f"* the default\n\nExpected calibration error: {_shown(evaluation.calibration_error)}")
    bins = [(f"{b.confidence:.3f}", f"{b.accuracy:.3f}", b.trials) for b in evaluation.calibration]
    print_table(("Confidence", "Share right", "Trials"), bins)


def _shown(figure: "Figure") -> str:
    return f"{figure.value:.3f} [{figure.low:.2f}, {figure.high:.2f}]"


def pretrain(
    recipe: Annotated[Path, typer.Argument(help="A recipe, such as configs/pretrain/coat.toml.")],
    out: Annotated[Path, typer.Option(help="The folder for the weight file.")],
) -> None:
    """Train one of the default networks on the simulator."""
    from pydantic import ValidationError

    from herdmark.training.recipe import Recipe

    try:
        settings = Recipe.model_validate(tomllib.loads(recipe.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise HerdmarkError(f"{recipe}: {faults}") from None
    except ValueError as error:
        raise HerdmarkError(f"{recipe}: not TOML in UTF-8 ({error})") from None

    from herdmark.training.pretrain import pretrain

    out.mkdir(parents=True, exist_ok=True)
    with progress() as bars:
        task = bars.add_task(settings.family, total=settings.steps)
        weights = pretrain(
            settings,
            lambda loss: bars.update(task, advance=1, description=f"{settings.family}, loss {loss:.2f}"),
        )
    path = out / f"{settings.family}.safetensors"
    path.write_bytes(weights)
    print(path)

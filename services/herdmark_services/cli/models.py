"""herdmark evaluate and herdmark pretrain"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from herdmark.errors import HerdmarkError
from herdmark_services.cli.terminal import (
    Known,
    Lens,
    Units,
    depth_camera,
    notes,
    open_farm,
    print_table,
    progress,
)

if TYPE_CHECKING:
    from herdmark.evaluation.metrics import Evaluation, Figure
    from herdmark.labels.formats import Labels


def evaluate(
    data: Annotated[
        Path,
        typer.Argument(
            help="An index.csv, a folder with a sub-folder for each animal, or one of labelled frames."
        ),
    ],
    farm: Annotated[str | None, typer.Option(help="Use this farm's models, not the defaults.")] = None,
    split: Annotated[
        str | None, typer.Option(help="The index's rows to use: test by default, or all.")
    ] = None,
    role: Annotated[
        str | None, typer.Option(help="The index's column of reference and query: role by default.")
    ] = None,
    modality: Known = "coat",
    units: Units = None,
    intrinsics: Lens = None,
    out: Annotated[Path | None, typer.Option(help="A folder for a report on known animals.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Measure accuracy on pictures of known animals, or on labelled frames. Nothing is changed."""
    from herdmark.evaluation.dataset import index_of, read_dataset
    from herdmark.frames.depth_files import require_readable
    from herdmark.labels.folders import labelled

    if modality != "dorsal" and not index_of(data) and _holds_frames(data) and (frames := labelled(data)):
        if split or role or out:
            raise HerdmarkError(
                f"{data}: --split, --role and --out are for known animals, and these are frames"
            )
        _evaluate_frames(frames, farm, as_json)
        return
    items, camera = read_dataset(data, split, role, modality), depth_camera(modality, units, intrinsics)
    for item in items:
        require_readable(item.path, modality, camera)
    if out:
        out.mkdir(parents=True, exist_ok=True)

    from herdmark.evaluation import metrics
    from herdmark.evaluation.pictures import Pictures
    from herdmark.frames.files import printable
    from herdmark.pipeline.readers import local_reader
    from herdmark.report.evaluation import evaluation_page
    from herdmark.weights import calibration_of, default_weights

    weights = open_farm(farm).weights if farm else default_weights
    reader, calibration = local_reader(modality, weights, camera), calibration_of(weights(modality))
    with progress() as bars:
        pictures = Pictures.read(bars.track(items, description="Embedding"), reader)
    references, queries = pictures.references, pictures.queries
    evaluation = metrics.evaluate(references, queries, calibration, pictures.proven(calibration))
    if out:
        page = evaluation_page(printable(data.resolve().name), evaluation, references, queries)
        (out / "report.html").write_text(page, encoding="utf-8")
        notes.print(f"Report: {out / 'report.html'}")
    for path, why in pictures.left_out.items():
        notes.print(f"{path}: left out: {why}.")
    if as_json:
        print(evaluation.model_dump_json())
    else:
        _print(evaluation)


def _holds_frames(folder: Path) -> bool:
    """A stray file does not make a folder of animals into one of frames."""
    from herdmark.labels.folders import labelled

    try:
        return bool(labelled(folder))
    except HerdmarkError:
        return sum(path.is_dir() for path in folder.iterdir()) < 2 or any(folder.glob("*.json"))


def _evaluate_frames(frames: list[tuple[Path, Path, "Labels"]], farm: str | None, as_json: bool) -> None:
    from herdmark.evaluation.frames import Share, evaluate_frames
    from herdmark.labels.folders import scene_of
    from herdmark.pipeline.local import LocalStages
    from herdmark.weights.teacher import default_teacher

    scenes = [scene_of(*frame) for frame in frames]
    stages = LocalStages.of(open_farm(farm) if farm else None, default_teacher().find)
    with progress() as bars:
        pictures = (scene.picture for scene in bars.track(scenes, description="Looking"))
        evaluation = evaluate_frames(scenes, [stages.pose(p, stages.segment(p)) for p in pictures])
    if as_json:
        print(evaluation.model_dump_json())
        return
    rows = [
        (
            name.replace("_", " "),
            f"{figure.count} in {figure.of} ({figure.value:.2f})" if isinstance(figure, Share) else figure,
        )
        for name, figure in evaluation
        if figure not in (None, Share())
    ]
    print_table(("Figure", ""), rows)


def _print(evaluation: "Evaluation") -> None:
    print(f"{evaluation.animals} animals, {evaluation.references} references, {evaluation.queries} queries.")
    print("In brackets: 95% intervals over animals.\n")
    closed = [(f"Rank-{n}", _shown(figure)) for n, figure in evaluation.rank.items()]
    print_table(("Closed set", ""), [*closed, ("mAP", _shown(evaluation.mean_average_precision))])
    for heading, groups in (
        ("Behaviour", evaluation.by_behaviour),
        ("Orientation", evaluation.by_orientation),
        ("Light", evaluation.by_light),
    ):
        if groups.keys() - {"unknown"}:
            print()
            rows = [(name, group.queries, _shown(group.rank1)) for name, group in groups.items()]
            print_table((heading, "Queries", "Rank-1"), rows)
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
    from herdmark.training.recipe import read_recipe

    settings = read_recipe(str(recipe))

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

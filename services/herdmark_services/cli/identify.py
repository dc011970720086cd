"""herdmark identify"""

import os
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from rich.progress import Progress

from herdmark.errors import HerdmarkError
from herdmark_services.cli.terminal import (
    FarmName,
    Lens,
    Units,
    depth_camera,
    notes,
    open_farm,
    print_table,
    progress,
    tracker,
)

if TYPE_CHECKING:
    from herdmark.herd.farm import Farm
    from herdmark.pipeline.identify import Options, Source
    from herdmark.pipeline.stages import Stages
    from herdmark.report.results import Results

MIN_FPS, MAX_FPS = 0.001, 120
INTERRUPTED = 130


def identify(
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="INPUT...", help="Videos, pictures, depth recordings or folders of them."),
    ],
    farm: FarmName,
    out: Annotated[
        Path, typer.Option(help="The folder for the report, the sightings and the annotated video.")
    ],
    fps: Annotated[
        float | None, typer.Option(help="Frames to look at a second: 1 of video, and all of depth.")
    ] = None,
    camera: Annotated[str, typer.Option(help="The camera's name, stored with each sighting.")] = "default",
    mask: Annotated[Path | None, typer.Option(help="A picture: white over the pen, black elsewhere.")] = None,
    start: Annotated[str | None, typer.Option(help="When the video began, as 2026-03-01T14:30.")] = None,
    modality: Annotated[
        Literal["coat", "dorsal"], typer.Option(help="With dorsal, every file is read as depth.")
    ] = "coat",
    units: Units = None,
    intrinsics: Lens = None,
) -> None:
    """Find, follow and name the animals in videos or pictures."""
    from herdmark.frames.pen_mask import PenMask
    from herdmark.names import clean_name
    from herdmark.pipeline.identify import Options, sources_in

    if fps is not None and not MIN_FPS <= fps <= MAX_FPS:
        raise HerdmarkError(f"--fps {fps:g}: it must lie between {MIN_FPS} and {MAX_FPS}")
    pen = PenMask(mask) if mask else None
    options = Options(fps, clean_name(camera, "a camera"), pen, _time(start))
    depth = depth_camera(modality, units, intrinsics)
    sources = sources_in(inputs, pen, depth if modality == "dorsal" else None)
    if start and len(sources) > 1:
        raise HerdmarkError(
            f"--start: one time cannot be the start of {len(sources)} files; give them one by one"
        )
    if out.exists() and not (out.is_dir() and os.access(out, os.W_OK)):
        raise HerdmarkError(f"{out}: --out must be a folder that can be written to")

    from herdmark.pipeline.local import LocalStages
    from herdmark.weights.teacher import default_teacher
    from herdmark_services.common.settings import load_settings
    from herdmark_services.common.stores import prune_crops

    teacher = None if all(source.is_depth for source in sources) else default_teacher().find
    opened, settings = open_farm(farm), load_settings()
    while prune_crops(opened, settings):
        pass
    options = replace(options, crop_quota=settings.crop_quota)
    run(opened, LocalStages.of(opened, teacher), sources, options, out, settings.student_recipe)


def run(
    farm: "Farm",
    stages: "Stages",
    sources: list["Source"],
    options: "Options",
    out: Path,
    recipe: str = "student",
) -> None:
    from herdmark.herd import galleries
    from herdmark.pipeline.identify import identify
    from herdmark.report.results import write_results

    out.mkdir(parents=True, exist_ok=True)
    interrupted, video_s = False, 0.0
    with progress() as bars:
        total_s = sum(max(1, source.reader.duration_s) for source in sources)  # A picture counts as one.
        looking = bars.add_task("Identifying", total=total_s)
        try:
            for source in sources:
                if source.is_long(options.fps):
                    _distil(farm, stages, source, options, recipe, bars)
                for moment in identify(farm, stages, source, options):
                    bars.advance(looking, moment.duration_s or 1)
                    video_s += moment.duration_s
            bars.update(looking, completed=total_s)
        except KeyboardInterrupt:
            interrupted = True
            notes.print("Stopped. Writing what was done; run the same command again to carry on.")
        with farm.writing() as books:
            galleries.seal_all(books, "learned from video")
            books.row.reviewed_at = None  # so that a console works out the alerts anew
        writing = bars.add_task("Writing the results", total=video_s or 1)
        results = write_results(
            farm, sources, out, options.fps, interrupted, lambda s: bars.advance(writing, s)
        )
        bars.update(writing, completed=video_s or 1)
    for source in sources:
        if source.replaces and not interrupted:
            notes.print(
                f"{source.name}: this replaces its earlier reading. To keep both, give each a --camera."
            )
    _summarise(results, out)
    if results.interrupted:
        raise typer.Exit(INTERRUPTED)


def _distil(
    farm: "Farm", stages: "Stages", source: "Source", options: "Options", recipe: str, bars: Progress
) -> None:
    from herdmark.training.frames.distillation import distil_if_it_repays
    from herdmark.training.recipe import read_recipe

    if outcome := distil_if_it_repays(farm, stages, source, options, read_recipe(recipe), tracker(bars)):
        notes.print(
            f"{source.name}: a student {'takes over' if outcome.passed else 'was refused'}: {outcome}."
        )


def _summarise(results: "Results", out: Path) -> None:
    from herdmark.frames.files import printable
    from herdmark.report.summary import duration

    for reel in results.reels:
        if reel.damage:
            notes.print(f"{reel.name}: {reel.damage}. The readable part was kept.")
        if reel.warning:
            print(f"{reel.name}: {reel.warning}.")
    if results.named:
        rows = [
            (
                entry.title + " (provisional)" * entry.provisional,
                entry.sightings,
                *map(duration, (entry.seen_s, entry.seconds["standing"], entry.seconds["lying"])),
                entry.confidence,
            )
            for entry in results.named
        ]
        print_table(("Animal", "Sightings", "Seen", "Standing", "Lying", "Confidence"), rows)
    unnamed: Counter[str | None] = Counter()
    for entry in results.unnamed:
        unnamed[entry.why_unnamed] += entry.sightings
    for reason, sightings in unnamed.most_common():
        print(f"Sightings not named: {sightings}. {reason}")
    if not results.entries and not any(reel.warning for reel in results.reels):
        print("No animal was found.")
    print(f"Report: {printable(out / 'report.html')}")


def _time(text: str | None) -> datetime | None:
    """A time with no zone is this machine's local time."""
    if text is None:
        return None
    try:
        time = datetime.fromisoformat(text.strip().upper()).astimezone(UTC)
    except (ValueError, OverflowError):
        time = None
    if time is None or not 1970 <= time.year < 2200:
        raise HerdmarkError(
            f"--start {text}: write the time as 2026-03-01T14:30, or with its zone as 2026-03-01T14:30+01:00"
        )
    return time

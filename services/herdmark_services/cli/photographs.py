"""herdmark enroll and herdmark match"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from herdmark.errors import HerdmarkError
from herdmark_services.cli.terminal import AsJson, FarmName, notes, open_farm, print_table, progress

if TYPE_CHECKING:
    from herdmark.herd.farm import Farm
    from herdmark.pipeline.photographs import Photographs

Modality = Annotated[
    Literal["coat", "face", "muzzle", "dorsal"],
    typer.Option(help="What the pictures show. Only coat has a model."),
]


def enroll(
    folder: Annotated[
        Path, typer.Argument(help="With a sub-folder of pictures for each animal, named after her.")
    ],
    farm: FarmName,
    modality: Modality = "coat",
) -> None:
    """Teach the farm its animals from photographs."""
    from herdmark.frames.files import pictures_by_animal

    pictures = pictures_by_animal(folder)
    paths = [path for paths in pictures.values() for path in paths]
    opened, photographs = _prepared(farm, modality, paths)

    from herdmark.pipeline.enrolment import enrol

    with progress() as bars:
        task = bars.add_task("Enrolling", total=len(paths))
        enrolment = enrol(opened, photographs, pictures, lambda: bars.advance(task))
    for path in enrolment.crowded:
        notes.print(f"{path}: left out, because it shows several animals. Crop it to one.")
    for path in enrolment.moved:
        notes.print(f"{path}: was enrolled as another animal, and has been moved.")
    for animal in enrolment.plain:
        notes.print(f"{animal}: her coat shows too little pattern in these pictures for her to be named.")
    if enrolment.added:
        version = f"Gallery version {enrolment.version}" if enrolment.version else "Gallery updated"
        print(f"{version}: {enrolment.added} new references, from pictures of {len(pictures)} animals.")
    else:
        print("Nothing new: these pictures are enrolled already.")


def match(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Photographs of one animal each.")],
    farm: FarmName,
    modality: Modality = "coat",
    as_json: AsJson = False,
) -> None:
    """Say which animal each photograph shows."""
    from herdmark.frames.files import PICTURES, expanded

    paths = expanded(files, PICTURES)
    opened, photographs = _prepared(farm, modality, paths)

    from herdmark.pipeline.lookup import look_up

    with progress() as bars:
        matches = list(look_up(opened, photographs, bars.track(paths, description="Matching")))
    if as_json:
        print(*(found.model_dump_json() for found in matches), sep="\n")
    else:
        rows = [
            (
                m.file,
                m.animal or "unknown",
                (m.candidates and f"{m.candidates[0].animal} ({m.confidence:.0%})") or None,
                m.reason,
            )
            for m in matches
        ]
        print_table(("File", "Animal", "Likeliest", "Why unknown"), rows)


def _prepared(farm: str, modality: str, paths: list[Path]) -> tuple["Farm", "Photographs"]:
    """Checks the input before any model is loaded, or anything stored."""
    from herdmark.frames.picture import Still

    if modality != "coat":
        raise HerdmarkError(
            f"--modality {modality}: there is no model for it; animals are known by their coat"
        )
    for path in paths:
        Still(path)

    from herdmark.pipeline.photographs import Photographs
    from herdmark.vision.teacher import Teacher

    teacher = Teacher()
    opened = open_farm(farm)
    return opened, Photographs(teacher, opened.weights)

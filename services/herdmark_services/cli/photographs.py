"""herdmark enroll, match and verify"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import BaseModel

from herdmark.errors import HerdmarkError
from herdmark.modalities import CLOSE_UPS, Modality
from herdmark_services.cli.terminal import (
    AsJson,
    FarmName,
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
    from herdmark.frames.depth_camera import DepthCamera
    from herdmark.herd.farm import Farm
    from herdmark.pipeline.enrolment import Enrolment
    from herdmark.pipeline.subject import Reader

Files = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="Photographs or depth files, of one animal each.")
]


def enroll(
    folder: Annotated[
        Path, typer.Argument(help="With a sub-folder of pictures for each animal, named after her.")
    ],
    farm: FarmName,
    modality: Known = "coat",
    units: Units = None,
    intrinsics: Lens = None,
) -> None:
    """Teach the farm its animals from photographs."""
    from herdmark.frames.files import files_of, pictures_by_animal
    from herdmark.names import clean_name

    pictures = [
        (clean_name(name, "an animal"), path)
        for name, paths in pictures_by_animal(folder, files_of(modality)).items()
        for path in paths
    ]
    opened, reader = _prepared(
        farm, modality, [path for _, path in pictures], depth_camera(modality, units, intrinsics)
    )

    from herdmark.pipeline.intake import take_in

    with progress() as bars:
        shown = bars.track(pictures, description="Enrolling")
        enrolment = take_in(opened, reader, shown, lambda path, why: notes.print(f"{path}: left out: {why}."))
    if enrolment is None:
        raise HerdmarkError(f"{folder}: every picture in it was left out, for the reasons above")
    _tell(enrolment)


def _tell(enrolment: "Enrolment") -> None:
    for note in enrolment.notes:
        notes.print(note)
    if enrolment.version:
        print(f"Gallery version {enrolment.version}: {enrolment.added} new references.")
    else:
        print("Nothing new: these pictures are enrolled already.")


def match(
    files: Files,
    farm: FarmName,
    modality: Known = "coat",
    units: Units = None,
    intrinsics: Lens = None,
    as_json: AsJson = False,
) -> None:
    """Say which animal each photograph shows."""
    from herdmark.frames.files import expanded, files_of

    paths = expanded(files, files_of(modality))
    opened, reader = _prepared(farm, modality, paths, depth_camera(modality, units, intrinsics))

    from herdmark.pipeline.lookup import look_up

    with progress() as bars:
        matches = list(look_up(opened, reader, bars.track(paths, description="Matching")))
    if as_json:
        _print_lines(matches)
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


def verify(
    animal: Annotated[str, typer.Argument(help="Her number.")],
    files: Files,
    farm: FarmName,
    modality: Known = "coat",
    units: Units = None,
    intrinsics: Lens = None,
    as_json: AsJson = False,
) -> None:
    """Say whether each photograph shows this animal: yes, no or unsure."""
    from herdmark.frames.files import expanded, files_of

    paths = expanded(files, files_of(modality))
    opened, reader = _prepared(farm, modality, paths, depth_camera(modality, units, intrinsics))

    from herdmark.pipeline.lookup import Lookup

    lookup = Lookup(opened, reader.modality, reader.model)
    with progress() as bars:
        results = [lookup.verify(animal, path, reader) for path in bars.track(paths, description="Verifying")]
    if as_json:
        _print_lines(results)
    else:
        rows = [(r.file, r.verdict, f"{r.confidence:.0%}", r.reason) for r in results]
        print_table(("File", f"Is it {results[0].animal}?", "Confidence", "Why unsure"), rows)


def _print_lines(records: Sequence[BaseModel]) -> None:
    print(*(record.model_dump_json() for record in records), sep="\n")


def _prepared(
    farm: str, modality: Modality, paths: list[Path], camera: "DepthCamera"
) -> tuple["Farm", "Reader"]:
    """Checks the input before any model is loaded, or anything stored."""
    from herdmark.frames.depth_files import require_readable

    for path in paths:
        require_readable(path, modality, camera)
    model = (opened := open_farm(farm)).adopt(modality)
    if opened.slug and modality in CLOSE_UPS:
        from herdmark_services.common.served import served_close_ups
        from herdmark_services.common.settings import load_settings

        return opened, served_close_ups(load_settings(), opened, modality, model)

    from herdmark.pipeline.readers import local_reader

    return opened, local_reader(modality, opened.weights, camera)

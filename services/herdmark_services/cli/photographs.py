"""herdmark enroll and herdmark match"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from herdmark.errors import HerdmarkError
from herdmark_services.cli.terminal import AsJson, FarmName, notes, open_farm, print_table, progress

if TYPE_CHECKING:
    from herdmark.herd.farm import Farm
    from herdmark.pipeline.enrolment import Enrolment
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
    from herdmark.names import clean_name

    pictures = [
        (clean_name(name, "an animal"), path)
        for name, paths in pictures_by_animal(folder).items()
        for path in paths
    ]
    opened, photographs = _prepared(farm, modality, [path for _, path in pictures])

    from herdmark.pipeline.enrolment import Offer, enrol
    from herdmark.stores.codecs import pack_cutout, unpack_cutout
    from herdmark.weights.networks import network_of

    offers = []
    with progress() as bars:
        for animal, path in bars.track(pictures, description="Enrolling"):
            if subject := photographs.subject(path):
                key = opened.objects.put("cutouts", pack_cutout(subject.cutout))
                offers.append(Offer(path, animal, key, subject.embedding, subject.view))
            else:
                notes.print(f"{path}: left out, because it shows several animals. Crop it to one.")
    if not offers:
        raise HerdmarkError(f"{folder}: no picture in it shows a single animal")
    with opened.writing() as books:
        if books.model != photographs.model:  # Another was promoted meanwhile.
            network = network_of(opened.weights("coat"))
            cutouts = (unpack_cutout(opened.objects.get(offer.cutout)) for offer in offers)
            offers = [
                replace(o, embedding=network.embed([c])[0]) for o, c in zip(offers, cutouts, strict=True)
            ]
        enrolment = enrol(books, offers)
    _tell(enrolment)


def _tell(enrolment: "Enrolment") -> None:
    for path in enrolment.moved:
        notes.print(f"{path}: was enrolled as another animal, and has been moved.")
    for animal in enrolment.plain:
        notes.print(f"{animal}: her coat shows too little pattern in these pictures for her to be named.")
    for provisional, animal in enrolment.merged.items():
        notes.print(f"{provisional} proved to be {animal}, and was merged into her.")
    for provisional, animal in enrolment.likely.items():
        notes.print(f"{provisional} looks like {animal}. If she is, merge them with `herdmark name`.")
    if enrolment.version:
        print(f"Gallery version {enrolment.version}: {enrolment.added} new references.")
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
    from herdmark.weights.teacher import default_teacher

    teacher = default_teacher()
    opened = open_farm(farm)
    return opened, Photographs(teacher, opened.weights)

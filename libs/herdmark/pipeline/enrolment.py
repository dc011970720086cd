"""Photographs of named animals, into the gallery."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import select

from herdmark.arrays import Array
from herdmark.errors import HerdmarkError
from herdmark.herd import animals, galleries, log, references
from herdmark.herd.farm import Books, Farm
from herdmark.herd.names import clean_name
from herdmark.pipeline.photographs import Photographs
from herdmark.stores.codecs import pack_array, pack_cutout
from herdmark.stores.tables import Reference
from herdmark.vision.view import View


@dataclass(frozen=True)
class _Offer:
    path: Path
    animal: str
    embedding: Array
    view: View


@dataclass
class Enrolment:
    version: int | None = None  # None if the gallery held all of it already
    added: int = 0
    moved: list[Path] = field(default_factory=list)  # were another animal's until now
    crowded: list[Path] = field(default_factory=list)  # show several animals, and were left out
    plain: list[str] = field(default_factory=list)  # animals with too little pattern to be named


def enrol(
    farm: Farm, photographs: Photographs, pictures: dict[str, list[Path]], on_picture: Callable[[], None]
) -> Enrolment:
    """All of it, or nothing."""
    result = Enrolment()
    offers: dict[str, _Offer] = {}
    for folder, paths in pictures.items():
        name = clean_name(folder, "an animal")
        for path in paths:
            if subject := photographs.subject(path):
                key = farm.objects.put("cutouts", pack_cutout(subject.cutout))
                first = offers.setdefault(key, _Offer(path, name, subject.embedding, subject.view))
                if first.animal != name:
                    raise HerdmarkError(
                        f"{path}: the same picture is also {first.path}; it cannot be of both"
                    )
            else:
                result.crowded.append(path)
            on_picture()
    if not offers:
        raise HerdmarkError(f"{result.crowded[0]}: every picture shows several animals; crop each to one")
    patterned = {offer.animal for offer in offers.values() if farm.calibration.has_pattern(offer.embedding)}
    result.plain = sorted({offer.animal for offer in offers.values()} - patterned)
    with farm.writing() as books, books.session.begin_nested() as attempt:
        _store(books, offers, result)
        if not result.added:
            attempt.rollback()
    return result


def _store(books: Books, offers: dict[str, _Offer], result: Enrolment) -> None:
    names = list(dict.fromkeys(offer.animal for offer in offers.values()))
    change = log.begin(books, "enrol", "person", f"{len(offers)} pictures of {len(names)} animals enrolled")
    herd = {
        name: (log.label_named(books, name) or animals.arrive(books, change, name)).animal_id
        for name in names
    }
    before = {(row.id, row.animal_id) for row in galleries.active_references(books)}
    for key, offer in offers.items():
        stored = books.session.scalar(select(Reference).filter_by(farm_id=books.farm.id, cutout=key))
        reference = stored or references.new_reference(books, key, offer.embedding, offer.view, "person")
        if reference.animal_id not in (None, herd[offer.animal]):
            result.moved.append(offer.path)
        if reference.animal_id != herd[offer.animal]:
            log.assign(books, change, reference, herd[offer.animal])
        reference.active, reference.tail = True, pack_array(offer.embedding[0])
    for animal in herd.values():
        references.trim(books, animal)
        animals.recall(books, animal)
    result.added = len({(row.id, row.animal_id) for row in galleries.active_references(books)} - before)
    if result.added and (version := galleries.seal(books, "enrolment")):
        result.version = version.number

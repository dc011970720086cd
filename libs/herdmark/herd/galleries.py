"""The gallery that the database implies, and its versions."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from sqlalchemy import Select, func, select

from herdmark.arrays import Array
from herdmark.errors import HerdmarkError, UnavailableError
from herdmark.gallery.manifest import Manifest, save_chunk
from herdmark.gallery.matching import Gallery
from herdmark.herd.farm import Books, Farm
from herdmark.modalities import MODALITIES, Modality
from herdmark.stores.codecs import pack_array, unpack_array
from herdmark.stores.shelf import Published
from herdmark.stores.tables import Animal, Assignment, GalleryVersion, Label, Reference, WithView
from herdmark.vision.view import View

MOST_CHUNKS = 64  # Each enrolment adds one, and each is a read.
IN_A_GALLERY = Reference.__table__.c[
    "id", "animal_id", "track_id", "tail", "behaviour", "side", "orientation"
]


def live(books: Books, modality: Modality = "coat") -> Gallery:
    """The current version and its tail, under today's identities."""
    farm = books.farm
    revision, gallery = farm.cached_galleries.get(modality, (None, None))
    if gallery is None or revision != books.row.revision:
        present = select(Label.animal_id).join(Animal).where(Label.farm_id == farm.id, Label.until.is_(None))
        own = _active(books, modality).where(
            Reference.animal_id.in_(present.where(~Animal.retired, ~Animal.away))
        )
        # Plain rows, which load several times as fast as objects.
        rows: Sequence[Any] = books.session.execute(own.with_only_columns(*IN_A_GALLERY)).all()
        gallery = Gallery(
            ids=np.array([row.id for row in rows], int),
            animals=np.array([row.animal_id for row in rows], int),
            tracks=np.array([row.track_id or 0 for row in rows], int),
            embeddings=embeddings_of(books, rows, modality),
            views=[view_of(row) for row in rows],
            calibration=books.calibration_for(modality),
        )
        farm.cached_galleries[modality] = (books.row.revision, gallery)
    return gallery


def view_of(row: WithView) -> View:
    return View(row.behaviour, row.side, row.orientation)


def active_references(
    books: Books, animal: int | None = None, modality: Modality = "coat"
) -> list[Reference]:
    active = _active(books, modality)
    return list(books.session.scalars(active.where(Reference.animal_id == animal) if animal else active))


def _active(books: Books, modality: Modality) -> Select[Reference]:
    own = select(Reference).filter_by(farm_id=books.farm.id, modality=modality, active=True)
    return own.where(Reference.animal_id.is_not(None)).order_by(Reference.id)


def embeddings_of(books: Books, rows: Sequence[Reference], modality: Modality) -> Array:
    chunks = _chunks(books, current(books, modality))
    chunk_of = {reference: key for key, held in chunks.items() for reference in held}
    return np.array(
        [unpack_array(r.tail) if r.tail else books.farm.chunk(modality, chunk_of[r.id])[r.id] for r in rows]
    )


def versions(books: Books, modality: Modality = "coat") -> list[GalleryVersion]:
    own = select(GalleryVersion).where(
        GalleryVersion.farm_id == books.farm.id, GalleryVersion.modality == modality
    )
    return list(books.session.scalars(own.order_by(GalleryVersion.number)))


def current(books: Books, modality: Modality = "coat") -> GalleryVersion | None:
    return books.session.scalar(
        select(GalleryVersion).filter_by(farm_id=books.farm.id, modality=modality, current=True)
    )


def seal(books: Books, reason: str, modality: Modality = "coat") -> None:
    """Makes the live gallery a new version, unless the current one is just that."""
    rows = active_references(books, modality=modality)
    held = {reference for chunk in _chunks(books, current(books, modality)).values() for reference in chunk}
    if {row.id for row in rows} != held:
        new_version(books, reason, modality)


def seal_all(books: Books, reason: str) -> None:
    for modality in MODALITIES:
        seal(books, reason, modality)


def new_version(books: Books, reason: str, modality: Modality = "coat") -> GalleryVersion:
    """Only the tail is written. Unless they are too many, the other chunks are the last version's."""
    farm, parent, rows = books.farm, current(books, modality), active_references(books, modality=modality)
    sealed = {row.id for row in rows if not row.tail}
    chunks = {key: [r for r in held if r in sealed] for key, held in _chunks(books, parent).items()}
    if tail := {row.id: unpack_array(row.tail) for row in rows if row.tail}:
        chunks[save_chunk(farm.objects, tail)] = list(tail)
    chunks = {key: held for key, held in chunks.items() if held}
    if len(chunks) > MOST_CHUNKS:
        whole = dict(zip((row.id for row in rows), embeddings_of(books, rows, modality), strict=True))
        chunks = {save_chunk(farm.objects, whole): list(whole)}
    model = books.model_for(modality)
    manifest = Manifest(model=model, calibration=farm.calibration_of(model), chunks=chunks)
    for row in rows:
        row.tail = None
    if parent:
        parent.current = False
    newest = select(func.max(GalleryVersion.number)).filter_by(farm_id=farm.id, modality=modality)
    version = GalleryVersion(
        farm_id=farm.id,
        modality=modality,
        number=(books.session.scalar(newest) or 0) + 1,
        parent=parent.number if parent else None,
        current=True,
        manifest=manifest.save(farm.objects),
        reason=reason,
        animals=len({row.animal_id for row in rows}),
        references=len(rows),
    )
    books.after_commit.add(_publish_if_possible)
    return books.add(version)


def roll_back(books: Books, number: int | None = None, modality: Modality = "coat") -> GalleryVersion:
    """Gives the animals of another version the references they had then. Who is who stays as it is.

    Animals that came later keep their references, so that nobody is lost.
    """
    leaving, farm = current(books, modality), books.farm
    if leaving is None or (number is None and leaving.parent is None):
        raise HerdmarkError(f"{farm.name}: there is no earlier gallery version to go back to")
    number = leaving.parent if number is None else number
    target = next((version for version in versions(books, modality) if version.number == number), None)
    if target is None:
        raise HerdmarkError(f"{farm.name}: there is no gallery version {number}; see `herdmark gallery list`")

    if farm.manifest(modality, target.manifest).model != books.model_for(modality):
        raise HerdmarkError(
            f"{farm.name}: gallery version {number} was made by another model; see `herdmark model rollback`"
        )

    held = farm.manifest(modality, target.manifest).references
    # By whose they were when they arrived, because a merge since then may yet be undone.
    arrivals = (
        select(Assignment.reference_id, Assignment.after).join(Reference).where(Assignment.before.is_(None))
    )
    arrivals = arrivals.where(Reference.farm_id == farm.id).order_by(Assignment.id)
    owner = {row.reference_id: row.after for row in books.session.execute(arrivals)}
    known = {owner[reference] for reference in held}
    later = [row for row in active_references(books, modality=modality) if owner[row.id] not in known]
    tails = dict(
        zip((row.id for row in later), map(pack_array, embeddings_of(books, later, modality)), strict=True)
    )
    for row in books.session.scalars(select(Reference).filter_by(farm_id=farm.id, modality=modality)):
        row.active, row.tail = row.id in held or row.id in tails, tails.get(row.id)
    leaving.current = False
    target.current = True
    books.gallery_changed()
    books.after_commit.add(_publish_if_possible)
    return target


def publish(farm: Farm) -> None:
    """Brings the shelves in line with the database, which says what is current."""
    with farm.reading() as books:
        due = {
            modality: _to_publish(books, modality) for modality in MODALITIES if modality in books.row.models
        }
    for modality in [m for m, version in due.items() if version != farm.shelves[m].current()]:
        with farm.writing() as books:  # Under the lock, so that an older version never replaces a newer.
            if version := _to_publish(books, modality):
                farm.shelves[modality].publish(version)


def _to_publish(books: Books, modality: Modality) -> Published | None:
    if (version := current(books, modality)) is None:
        return None
    return Published(number=version.number, manifest=version.manifest, chunks=[*_chunks(books, version)])


def _publish_if_possible(farm: Farm) -> None:
    with suppress(UnavailableError):  # The version is safe at home, and housekeeping will publish it.
        publish(farm)


def _chunks(books: Books, version: GalleryVersion | None) -> dict[str, list[int]]:
    return books.farm.manifest(version.modality, version.manifest).chunks if version else {}

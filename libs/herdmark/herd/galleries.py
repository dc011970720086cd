"""The gallery that the database implies, and its versions."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from sqlalchemy import Select, func, select

from herdmark.arrays import Array
from herdmark.errors import HerdmarkError, UnavailableError
from herdmark.gallery.held import Held
from herdmark.gallery.manifest import Chunk, Manifest
from herdmark.gallery.matching import Gallery, coded
from herdmark.herd.farm import Books, Farm
from herdmark.modalities import MODALITIES, Modality
from herdmark.stores.codecs import pack_array, unpack_array
from herdmark.stores.shelf import Published
from herdmark.stores.tables import Animal, Assignment, GalleryVersion, Label, Reference, WithView
from herdmark.vision.view import View

CHUNK = 20_000  # references at most, which is 30 MB
MOST_SMALL_CHUNKS = 64  # Each enrolment adds one, and each is a read.
AT_ONCE = 500  # rows. They are read plain and a few at a time, or the garbage collector takes ever longer.
IN_A_GALLERY = Reference.__table__.c[
    "id", "animal_id", "track_id", "active", "tail", "behaviour", "side", "orientation"
]


def live(books: Books, modality: Modality = "coat") -> Gallery:
    """The current version and its tail, under today's identities."""
    held, revision = _held(books, modality), books.row.revision
    with held.lock:
        if held.gallery and held.revision == revision:
            return held.gallery
        # A reader may see the farm as it was before another thread brought it up to date.
        start = held if held.revision < revision else Held(held.model, pool=held.pool)
        index, views = start.updated(*_changes(books, modality, start))
        present = select(Label.animal_id).join(Animal).where(Label.farm_id == books.farm.id)
        present = present.where(Label.until.is_(None), ~Animal.retired, ~Animal.away)
        shown = np.isin(index[1], books.session.scalars(present).all())
        ids, animals, tracks, rows = index.compress(shown, 1)
        calibration = books.calibration_for(modality)
        gallery = Gallery(ids, animals, tracks, views.compress(shown, 1), rows, held.pool.filled, calibration)
        start.revision, start.index, start.views, start.gallery = revision, index, views, gallery
        return gallery


def _held(books: Books, modality: Modality) -> Held:
    held, model = books.farm.held.get(modality), books.model_for(modality)
    if held is None or held.model != model or (held.gallery and held.is_mostly_waste):
        held = books.farm.held[modality] = Held(model)
    return held


def _changes(books: Books, modality: Modality, held: Held) -> tuple[list[int], Array, Array]:
    """The references that may have changed, and the index and views of those of them that are in use."""
    own = select(Reference).filter_by(farm_id=books.farm.id, modality=modality)
    if held.gallery:
        due = own.where(Reference.revision >= held.revision)
    else:
        due = _active(books, modality).execution_options(yield_per=AT_ONCE)
    changed, owners, views, tails = list[int](), [np.zeros((0, 3), int)], [coded([])], dict[int, bytes]()
    for rows in books.session.execute(due.with_only_columns(*IN_A_GALLERY)).partitions(AT_ONCE):
        used: list[Any] = [row for row in rows if row.active and row.animal_id]
        changed += [row.id for row in rows]
        owners.append(np.fromiter(((row.id, row.animal_id, row.track_id or 0) for row in used), (int, 3)))
        views.append(coded(used))
        tails |= _tails(used)
    index = np.vstack(owners).T
    return changed, np.vstack([index, _pooled(books, modality, held, index[0], tails)]), np.hstack(views)


def _pooled(
    books: Books, modality: Modality, held: Held, references: Array, tails: dict[int, bytes]
) -> Array:
    def fetch(missing: Array) -> Iterator[Chunk]:
        if tails:
            yield _chunk_of(tails).only(missing)
        if len(sealed := missing[~np.isin(missing, list(tails))]):
            for key, listed in _chunks(books, current(books, modality)).items():
                if len(wanted := _among(np.array(listed), sealed)):
                    yield Chunk.load(books.farm.shelves[modality], key).only(wanted)

    return held.pool.rows_of(references, fetch)


def _among(references: Array, ordered: Array) -> Array:
    """Unlike `np.isin`, it does not read all of `ordered` for each chunk."""
    found: Array = references[ordered.take(np.searchsorted(ordered, references), mode="clip") == references]
    return found


def _tails(rows: Sequence[Reference]) -> dict[int, bytes]:
    return {row.id: row.tail for row in rows if row.tail}


def _chunk_of(tails: dict[int, bytes]) -> Chunk:
    return Chunk(np.array(list(tails)), np.array(list(map(unpack_array, tails.values()))))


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
    with (held := _held(books, modality)).lock:
        places = _pooled(books, modality, held, np.array([row.id for row in rows], int), _tails(rows))
        embeddings: Array = held.pool.filled[places]
    return embeddings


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
    active, version = _active(books, modality).order_by(None), current(books, modality)
    count, tails = books.session.execute(
        active.with_only_columns(func.count(), func.count(Reference.tail))
    ).one()
    if tails or count != (version.references if version else 0):
        new_version(books, reason, modality)


def seal_all(books: Books, reason: str) -> None:
    for modality in MODALITIES:
        seal(books, reason, modality)


def new_version(books: Books, reason: str, modality: Modality = "coat") -> GalleryVersion:
    """Only the tail is written, and now and then the small chunks. The others are the last version's."""
    farm, parent, active = books.farm, current(books, modality), _active(books, modality)
    owners = books.session.execute(active.with_only_columns(Reference.id, Reference.animal_id)).all()
    rows = books.session.scalars(active.where(Reference.tail.is_not(None))).all()
    sealed = {reference for reference, _ in owners} - {row.id for row in rows}
    chunks = {key: [r for r in held if r in sealed] for key, held in _chunks(books, parent).items()}
    chunks = {key: held for key, held in chunks.items() if held}
    new = [_chunk_of(_tails(rows))] if rows else []
    if len(small := [key for key, held in chunks.items() if len(held) < CHUNK // 4]) >= MOST_SMALL_CHUNKS:
        new += [Chunk.load(farm.shelves[modality], key).only(chunks.pop(key)) for key in small]
    for chunk in Chunk.joined(new).in_parts(CHUNK) if new else ():
        chunks[chunk.save(farm.objects)] = chunk.references.tolist()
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
        animals=len({animal for _, animal in owners}),
        references=len(owners),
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

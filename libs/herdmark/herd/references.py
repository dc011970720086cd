"""The pictures by which each animal is known."""

from dataclasses import asdict

import numpy as np
from sqlalchemy import select

from herdmark.arrays import Array
from herdmark.gallery.similarity import most_varied
from herdmark.herd import galleries, log
from herdmark.herd.farm import Books
from herdmark.modalities import MODALITIES, Modality
from herdmark.stores.codecs import pack_array
from herdmark.stores.tables import Reference
from herdmark.vision.view import View

PER_ANIMAL = 50
ROOM_TO_LEARN = 10  # kept for views from the barn, however many photographs a person gave
NEWEST_BACKS = 10


def new_reference(
    books: Books,
    cutout_key: str,
    embedding: Array,
    view: View,
    origin: log.Origin,
    track: int | None = None,
    modality: Modality = "coat",
) -> Reference:
    """It belongs to nobody until it is assigned."""
    farm = books.farm
    return books.add(
        Reference(
            farm_id=farm.id,
            modality=modality,
            origin=origin,
            cutout=cutout_key,
            model=books.model_for(modality),
            track_id=track,
            tail=pack_array(embedding[0]),
            **asdict(view),
        )
    )


def trim(books: Books, animal: int) -> None:
    """Keeps her most varied references. What the machine learned never pushes out what a person gave."""
    _outgrow(books, animal)
    for modality in MODALITIES:
        if (
            modality in books.row.models
            and len(rows := galleries.active_references(books, animal, modality)) > PER_ANIMAL
        ):
            _set_aside(books, rows, galleries.embeddings_of(books, rows, modality))


def _outgrow(books: Books, animal: int) -> None:
    """A back that a pig once had is the likelier to be a smaller pen-mate's, the older it is."""
    learned = [row for row in galleries.active_references(books, animal, "dorsal") if row.origin == "machine"]
    for row in learned[:-NEWEST_BACKS]:
        row.active, row.tail = False, None
        books.gallery_changed()


def _set_aside(books: Books, rows: list[Reference], embeddings: Array) -> None:
    given = np.flatnonzero([row.origin == "person" for row in rows])
    given = given[most_varied(embeddings[given], PER_ANIMAL, np.zeros(len(given), bool))]
    pool = np.concatenate([given, np.flatnonzero([row.origin == "machine" for row in rows])])
    limit = max(PER_ANIMAL, len(given) + ROOM_TO_LEARN)
    kept = pool[most_varied(embeddings[pool], limit, np.isin(pool, given))]
    for index in np.setdiff1d(np.arange(len(rows)), kept):
        rows[index].active, rows[index].tail = False, pack_array(embeddings[index])
    books.gallery_changed()


def refill(books: Books, animal: int) -> None:
    """Brings back the references that `trim` set aside, as far as she has room for them now."""
    set_aside = select(Reference).filter_by(animal_id=animal, active=False).where(Reference.tail.is_not(None))
    for row in books.session.scalars(set_aside).all():
        row.active = True
    books.gallery_changed()
    trim(books, animal)

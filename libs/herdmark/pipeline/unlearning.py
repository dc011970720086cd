"""Taking back what a model taught the gallery, once the model before it is live again."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime

from sqlalchemy import select

from herdmark.arrays import Array
from herdmark.errors import HerdmarkError
from herdmark.gallery.calibration import confidences
from herdmark.gallery.matching import Gallery
from herdmark.herd import confirmed, galleries, log, references
from herdmark.herd.farm import Books
from herdmark.modalities import Modality
from herdmark.pipeline import naming
from herdmark.stores.tables import Assignment, Change, Reference, Track


def unlearn(
    books: Books, modality: Modality, model: str, since: datetime, embeddings: Mapping[str, Array]
) -> None:
    """What people have confirmed stays. `embeddings` has each reference's cutout under the live model."""
    touched = _undo_merges(books, modality, since)
    its_work = (
        select(Reference)
        .join(Track, Track.id == Reference.track_id)
        .where(Reference.farm_id == books.farm.id, Reference.animal_id.is_not(None), Track.model == model)
    )
    taught: dict[int, list[Reference]] = {}
    for row in books.session.scalars(
        its_work.where(~confirmed.is_confirmed(Reference)).order_by(Reference.id)
    ).all():
        taught.setdefault(row.animal_id or 0, []).append(row)
    change = log.begin(books, "vote", "machine")
    for animal, rows in taught.items():
        for row in rows:
            log.assign(books, change, row, None)
        touched.add(animal)
    for animal in touched:
        references.refill(books, animal)

    # Of the identities that it founded, a true newcomer keeps her first track's pictures, and so is not lost.
    gallery = galleries.live(books, modality)
    for animal, rows in taught.items():
        first = [row for row in rows if row.track_id == rows[0].track_id and row.cutout in embeddings]
        if (
            first
            and not galleries.active_references(books, animal, modality)
            and _is_new(gallery, first, embeddings)
        ):
            for row in first:
                log.assign(books, change, row, animal)
            references.refill(books, animal)


def _undo_merges(books: Books, modality: Modality, since: datetime) -> set[int]:
    """Returns the animals that were parted."""
    merges = select(Change).filter_by(farm_id=books.farm.id, kind="merge", origin="machine", undone_at=None)
    moved = select(Assignment.change_id).join(Reference).where(Reference.modality == modality)
    merges = merges.where(Change.id.in_(moved.where(Reference.farm_id == books.farm.id)))
    touched: set[int] = set()
    for merge in books.session.scalars(merges.where(Change.at >= since).order_by(Change.id.desc())).all():
        kept = books.session.scalar(select(Assignment.after).filter_by(change_id=merge.id).limit(1))
        label = log.labels(books).get(kept or 0)
        if label and not label.provisional and label.begun_by > merge.id:
            continue
        with suppress(HerdmarkError), books.session.begin_nested():  # A person has built on it.
            touched |= log.revert(books, merge.id)[1]
            merge.kind = "withdrawn"  # Unlike a person's undoing, this does not say that they are two.
    return touched


def _is_new(gallery: Gallery, rows: list[Reference], embeddings: Mapping[str, Array]) -> bool:
    evidence = naming.pooled([gallery.evidence(embeddings[r.cutout], galleries.view_of(r)) for r in rows])
    return bool(1 - confidences(evidence).sum() >= naming.FOUNDING_CONFIDENCE)

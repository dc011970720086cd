"""What people have said about who is who. A provisional identity is only the machine's guess."""

from typing import Any

from sqlalchemy import Exists, Select, select

from herdmark.herd.farm import Books
from herdmark.modalities import Modality
from herdmark.stores.tables import Assignment, Change, Label, Reference, Track


def is_confirmed(kind: type[Track] | type[Reference]) -> Exists:
    """A person gave it to a numbered animal, or it was hers already when a person numbered her."""
    column = Assignment.track_id if kind is Track else Assignment.reference_id
    return (
        select(Assignment.id)
        .join(Change)
        .join(Label, Label.animal_id == Assignment.after)
        .where(column == kind.id, Assignment.after == kind.animal_id, Change.undone_at.is_(None))
        .where(Label.until.is_(None), ~Label.provisional)
        .where((Change.origin == "person") | (Change.id < Label.begun_by))
        .correlate(kind)
        .exists()
    )


def references(books: Books, modality: Modality = "coat") -> dict[int, list[Reference]]:
    """By animal, the oldest first."""
    own = select(Reference).filter_by(farm_id=books.farm.id, modality=modality, active=True)
    own = own.where(is_confirmed(Reference))
    by_animal: dict[int, list[Reference]] = {}
    for row in books.session.scalars(own.order_by(Reference.animal_id, Reference.id)):
        by_animal.setdefault(row.animal_id or 0, []).append(row)
    return by_animal


def parted(books: Books) -> Select[Any, Any]:
    """Each track that a person took back out of an animal, with that animal."""
    return (
        select(Assignment.track_id, Assignment.after)
        .join(Change)
        .where(Change.farm_id == books.farm.id, Change.kind == "merge", Change.undone_at.is_not(None))
        .where(Assignment.track_id.is_not(None))
    )

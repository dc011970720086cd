"""A person takes something back, and the machine reconsiders what it concluded from it."""

from datetime import UTC, datetime

from sqlalchemy import select

from herdmark.herd import animals, galleries, log, references
from herdmark.herd.farm import Books
from herdmark.modalities import Modality
from herdmark.pipeline import naming
from herdmark.stores.tables import Assignment, Change, GalleryVersion, Track

EVER = datetime(1970, 1, 1, tzinfo=UTC)


def undo(books: Books, number: int) -> Change:
    change, touched = log.revert(books, number)
    for animal in touched:
        references.refill(books, animal)
        animals.recount_last_seen(books, animal)
    doubt(books, touched, change.at)
    galleries.seal_all(books, f"change {number} undone")
    return change


def roll_back(books: Books, number: int | None = None, modality: Modality = "coat") -> GalleryVersion:
    before = galleries.active_references(books, modality=modality)
    version = galleries.roll_back(books, number, modality)
    doubt(books, {row.animal_id for row in before if row.animal_id and not row.active}, version.created_at)
    return version


def doubt(books: Books, doubted: set[int], since: datetime = EVER) -> None:
    """Tracks that voted for these animals since then vote again, without what they went on to teach.

    Those of an earlier model, and those thinned long ago, cannot vote, and keep their names.
    """
    session = books.session
    given = select(Assignment.track_id).join(Change).where(Assignment.track_id == Track.id)
    voted = given.where(Change.kind == "vote", Change.at >= since).exists()
    tracks = session.scalars(
        select(Track).where(
            Track.animal_id.in_(doubted),
            Track.model.in_(books.row.models.values()),
            voted,
            ~naming.is_founder(),
            ~naming.is_ruled_hers(),
            Track.looks.any(),
        )
    ).all()
    for track in tracks:
        naming.withdraw(books, track)
    for track in tracks:
        naming.consider(books, track)

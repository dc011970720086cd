"""The log through which tracks, references and names are given to animals, and taken back."""

from typing import Literal, get_args

from sqlalchemy import ColumnElement, Select, select

from herdmark.errors import HerdmarkError
from herdmark.herd.farm import Books
from herdmark.stores.tables import Animal, Assignment, Change, Label, Reference, Ruling, Track, now

Origin = Literal["person", "machine"]
Kind = Literal["enrol", "name", "merge", "found", "vote", "confirm", "deny", "split", "arrive", "leave"]
SHOWN = [*(kind for kind in get_args(Kind) if kind != "vote"), "withdrawn"]
NAMES = select(Animal.id, Label.name, Label.provisional, Animal.left_as).outerjoin(
    Label, (Label.animal_id == Animal.id) & Label.until.is_(None)
)


def begin(books: Books, kind: Kind, origin: Origin, summary: str = "") -> Change:
    return books.add(Change(farm_id=books.farm.id, kind=kind, origin=origin, summary=summary))


def assign(books: Books, change: Change, subject: Track | Reference, animal: int | None) -> None:
    entry = Assignment(change_id=change.id, before=subject.animal_id, after=animal)
    if isinstance(subject, Track):
        entry.track_id = subject.id
    else:
        entry.reference_id = subject.id
        books.gallery_changed()
    subject.animal_id = animal
    books.session.add(entry)


def vote(books: Books, subject: Track | Reference, animal: int | None) -> None:
    """The machine's everyday assignment."""
    if subject.animal_id != animal:
        assign(books, begin(books, "vote", "machine"), subject, animal)


def release(books: Books, subject: Track | Reference) -> None:
    vote(books, subject, None)
    if isinstance(subject, Track):
        subject.teaches, subject.confidence, subject.evidence = False, 0.0, 0.0


def give_label(books: Books, change: Change, animal: int, name: str, provisional: bool) -> Label:
    return books.add(
        Label(farm_id=books.farm.id, animal_id=animal, name=name, provisional=provisional, begun_by=change.id)
    )


def end_label(change: Change, label: Label) -> None:
    label.until, label.ended_by = now(), change.id


def labels(books: Books) -> dict[int, Label]:
    """Each present animal's label. One with none has left or was merged, or her arrival was undone."""
    in_use = select(Label).where(Label.farm_id == books.farm.id, Label.until.is_(None))
    return {label.animal_id: label for label in books.session.scalars(in_use)}


def names(books: Books, among: Select[int | None] | None = None) -> dict[int, tuple[str, bool]]:
    """What history calls each animal, and whether that is provisional. One who has left keeps her last."""
    own = NAMES.where(Animal.farm_id == books.farm.id)
    rows = books.session.execute(own if among is None else own.where(Animal.id.in_(among)))
    return {
        animal: (str(name or left_as), bool(provisional))
        for animal, name, provisional, left_as in rows
        if name or left_as
    }


def label_named(books: Books, name: str) -> Label | None:
    in_use = select(Label).where(Label.farm_id == books.farm.id, Label.name == name, Label.until.is_(None))
    return books.session.scalar(in_use)


def changes(books: Books) -> list[Change]:
    return list(books.session.scalars(shown(books).order_by(Change.id)))


def shown(books: Books) -> Select[Change]:
    """Without the votes on single tracks, of which there are millions."""
    return select(Change).where(Change.farm_id == books.farm.id, Change.kind.in_(SHOWN))


def rule(books: Books, change: Change, track: Track, animal: int, is_her: bool) -> None:
    ruling = Ruling(change_id=change.id, track_id=track.id, animal_id=animal, is_her=is_her)
    ruling.confidence, ruling.teaches = track.confidence, track.teaches
    books.session.add(ruling)


def rulings(books: Books, *conditions: ColumnElement[bool]) -> list[Ruling]:
    """Those that hold, the oldest first."""
    holding = select(Ruling).join(Change).where(Change.farm_id == books.farm.id, Change.undone_at.is_(None))
    return list(books.session.scalars(holding.where(*conditions).order_by(Ruling.id)))


def revert(books: Books, number: int) -> tuple[Change, set[int]]:
    """Returns the change, and the animals whose tracks or references it had touched."""
    session = books.session
    change = session.scalar(shown(books).filter_by(id=number, undone_at=None))
    if change is None:
        raise HerdmarkError(f"change {number}: this farm has no such change to undo; see `herdmark herd log`")
    entries = session.scalars(select(Assignment).where(Assignment.change_id == number)).all()
    touched = {entry.after for entry in entries if entry.after}
    if gone := touched - labels(books).keys():
        last = session.scalars(select(Label).filter_by(animal_id=min(gone)).order_by(Label.id)).all()[-1]
        advice = f"undo change {last.ended_by} first" if last.ended_by else "there is nothing left to undo"
        raise HerdmarkError(f"{last.name} has changed since; {advice}")
    given = _revert_labels(books, change)
    for entry in entries:
        subject = _subject_of(books, entry)
        if subject.animal_id == entry.after:  # What has been moved on since stays where it is.
            subject.animal_id = entry.before
            if entry.before is None:
                release(books, subject)
    for ruling in rulings(books, Ruling.change_id == number):
        track = session.get_one(Track, ruling.track_id)
        track.confidence, track.teaches = ruling.confidence, ruling.teaches
    for animal in given - labels(books).keys():  # She never arrived, so what was taken for her is free.
        for subject in belongings(books, animal):
            release(books, subject)
    change.undone_at = now()
    books.gallery_changed()
    return change, touched | {entry.before for entry in entries if entry.before}


def belongings(books: Books, animal: int) -> list[Track | Reference]:
    tracks = books.session.scalars(select(Track).where(Track.animal_id == animal)).all()
    return [*tracks, *books.session.scalars(select(Reference).where(Reference.animal_id == animal))]


def _revert_labels(books: Books, change: Change) -> set[int]:
    """Returns the animals that the change had given a label."""
    given = books.session.scalars(select(Label).where(Label.begun_by == change.id)).all()
    for label in given:
        if label.until:
            raise HerdmarkError(f"{label.name} has changed since; undo change {label.ended_by} first")
        label.until = now()
    for label in books.session.scalars(select(Label).where(Label.ended_by == change.id)).all():
        if holder := label_named(books, label.name):
            raise HerdmarkError(f"{label.name} is in use again; undo change {holder.begun_by} first")
        label.until = label.ended_by = books.session.get_one(Animal, label.animal_id).left_as = None
    return {label.animal_id for label in given}


def _subject_of(books: Books, entry: Assignment) -> Track | Reference:
    if entry.track_id:
        return books.session.get_one(Track, entry.track_id)
    return books.session.get_one(Reference, entry.reference_id)

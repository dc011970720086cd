"""Animals arrive, are named, prove to be one, and stop being seen."""

from datetime import datetime, timedelta

from sqlalchemy import func, select, update
from sqlalchemy.orm import aliased

from herdmark.errors import HerdmarkError
from herdmark.herd import cameras, log, references, streams
from herdmark.herd.farm import Books
from herdmark.names import clean_name
from herdmark.stores.tables import Animal, Assignment, Change, Encounter, Label, Ruling, Stream, Track

RETIRE_AFTER = timedelta(days=30)
RETIRE_AFTER_DAYS_FILMED = 3


def arrive(books: Books, change: Change, name: str | None = None) -> Label:
    """A new animal. Without a farm number she gets a provisional name, which is never given again."""
    animal = books.add(Animal(farm_id=books.farm.id))
    if name:
        return log.give_label(books, change, animal.id, name, provisional=False)
    while name is None or log.label_named(books, name):
        books.row.provisionals += 1
        name = f"P-{books.row.provisionals:04}"
    return log.give_label(books, change, animal.id, name, provisional=True)


def called(books: Books, name: str) -> Label:
    label = log.label_named(books, clean_name(name, "an animal"))
    if label is None:
        raise HerdmarkError(f"{name}: {books.farm.name} has no animal of that name; see `herdmark herd list`")
    return label


def rename(books: Books, label: Label, name: str) -> Change:
    change = log.begin(books, "name", "person", f"{label.name} named {name}")
    log.end_label(change, label)
    log.give_label(books, change, label.animal_id, name, provisional=False)
    recall(books, label.animal_id)
    return change


def merge(books: Books, absorbed: Label, kept: Label, origin: log.Origin) -> Change:
    change = log.begin(books, "merge", origin, f"{absorbed.name} merged into {kept.name}")
    for subject in log.belongings(books, absorbed.animal_id):
        log.assign(books, change, subject, kept.animal_id)
    log.end_label(change, absorbed)
    if last_seen := books.session.get_one(Animal, absorbed.animal_id).last_seen:
        note_seen(books, [kept.animal_id], last_seen)
    recall(books, kept.animal_id)
    references.trim(books, kept.animal_id)
    return change


def seen_together(books: Books, first: int, second: int) -> bool:
    other = aliased(Track)
    met = (
        select(Encounter.id)
        .join(Track, Track.id == Encounter.track_id)
        .join(other, other.id == Encounter.other_id)
        .where(Track.animal_id == first, other.animal_id == second)
    )
    apart = cameras.at_once().where(Track.animal_id == first, cameras.Elsewhere.animal_id == second)
    return any(books.session.scalar(found.limit(1)) for found in (met, apart))


def may_be_one(books: Books, first: Label, second: Label) -> bool:
    """Not if people numbered both, if they were seen together, or if a person parted them."""
    pair = (first.animal_id, second.animal_id)
    parted = (
        select(Assignment.id)
        .join(Change)
        .where(Assignment.before.in_(pair), Assignment.after.in_(pair), Change.undone_at.is_not(None))
        .where(Change.kind != "withdrawn")
    )
    return (
        (first.provisional or second.provisional)
        and not seen_together(books, *pair)
        and books.session.scalar(parted.limit(1)) is None
        and second.animal_id not in denied_to(books, first.animal_id)
        and first.animal_id not in denied_to(books, second.animal_id)
    )


def denied_to(books: Books, animal: int) -> set[int]:
    """Whom a person has said that one of her tracks is not."""
    hers = select(Track.id).where(Track.id == Ruling.track_id, Track.animal_id == animal).exists()
    return {ruling.animal_id for ruling in log.rulings(books, ~Ruling.is_her, hers)} - {animal}


def note_seen(books: Books, seen: list[int], time: datetime) -> None:
    is_news = Animal.last_seen.is_(None) | (Animal.last_seen < time)
    books.session.execute(update(Animal).where(Animal.id.in_(seen), is_news).values(last_seen=time))


def recount_last_seen(books: Books, animal_id: int) -> None:
    """After tracks were taken from her."""
    track = last_track(books, animal_id)
    stream = track and books.session.get_one(Stream, track.stream_id)
    time = streams.time_of(stream, track.state["seen_at"]) if track and stream else None
    books.session.get_one(Animal, animal_id).last_seen = time


def last_track(books: Books, animal_id: int) -> Track | None:
    """By the clock, if any of hers has one."""
    hers, first = select(Track).filter_by(animal_id=animal_id).limit(1), books.session.scalar
    timed = hers.where(Track.last_seen.is_not(None)).order_by(Track.last_seen.desc())
    return first(timed) or first(hers.order_by(Track.id.desc()))


def recall(books: Books, animal_id: int) -> None:
    """Back into matching, if she was retired."""
    books.session.get_one(Animal, animal_id).retired = False
    books.gallery_changed()


def retire_unseen(books: Books) -> None:
    """Takes long-unseen provisional animals out of matching. Time in which nobody filmed is not absence."""
    session = books.session
    filmed_at = func.coalesce(Stream.started_at, Stream.added_at)
    footage = select(func.count(func.date(filmed_at).distinct()), func.max(filmed_at)).where(
        Stream.farm_id == books.farm.id, Stream.counts, ~Stream.still
    )
    provisional = (
        select(Animal)
        .join(Label)
        .where(Animal.farm_id == books.farm.id, ~Animal.retired, Label.provisional, Label.until.is_(None))
    )
    latest = session.execute(footage).one()[1]
    for animal in session.scalars(provisional.where(Animal.last_seen < latest - RETIRE_AFTER)).all():
        # Only footage brought since counts, so that an archive can be worked through in any order.
        her_last = select(func.max(Track.stream_id)).where(Track.animal_id == animal.id).scalar_subquery()
        days, until = session.execute(footage.where(Stream.id > her_last, filmed_at > animal.last_seen)).one()
        if days >= RETIRE_AFTER_DAYS_FILMED and animal.last_seen and until - RETIRE_AFTER > animal.last_seen:
            animal.retired = True
            books.gallery_changed()

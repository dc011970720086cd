"""What a person says about who is who. Each is one change, which corrects history and can be undone."""

from collections.abc import Sequence

from sqlalchemy import select

from herdmark.errors import HerdmarkError
from herdmark.herd import animals, galleries, log, references
from herdmark.herd.farm import Books
from herdmark.pipeline import naming
from herdmark.stores.codecs import unpack_array
from herdmark.stores.tables import Change, Encounter, Label, Reference, Track

REVOTED = 300  # of the newest tracks with no name


class SeenTogetherError(HerdmarkError):
    pass


def name(books: Books, label: Label, number: str, insist: bool = False) -> Change:
    """If the number is another's, the two are merged."""
    holder = log.label_named(books, number)
    if holder is None or holder is label:
        return animals.rename(books, label, number)
    if not insist and animals.seen_together(books, label.animal_id, holder.animal_id):
        raise SeenTogetherError(
            f"{label.name} and {number} were seen at the same time, so they seem to be two"
        )
    change = animals.merge(books, label, holder, "person")
    _let_others_vote(books)
    return change


def confirm(books: Books, tracks: Sequence[Track], number: str) -> Change:
    """These tracks are that animal, who arrives if she is new."""
    change = log.begin(books, "confirm", "person", f"{_counted(tracks)} confirmed as {number}")
    label = log.label_named(books, number) or animals.arrive(books, change, number)
    _move(books, change, tracks, label.animal_id)
    _let_others_vote(books)
    return change


def deny(books: Books, tracks: Sequence[Track], label: Label) -> Change:
    """These tracks are not she. Those that were hers lose the name, and take back what they taught."""
    change = log.begin(books, "deny", "person", f"{_counted(tracks)} found not to be {label.name}")
    for track in tracks:
        log.rule(books, change, track, label.animal_id, is_her=False)
        if track.animal_id == label.animal_id:
            _give(books, change, track, None)
    _settle(books, {label.animal_id})
    return change


def split(books: Books, label: Label, tracks: Sequence[Track]) -> Change:
    """These of her tracks are one other animal, who gets a provisional name."""
    if not tracks or any(track.animal_id != label.animal_id for track in tracks):
        raise HerdmarkError(f"choose some of the sightings of {label.name} to split off")
    change = log.begin(books, "split", "person")
    other = animals.arrive(books, change)
    change.summary = f"{other.name} split from {label.name}"
    for track in tracks:
        log.rule(books, change, track, label.animal_id, is_her=False)
    _move(books, change, tracks, other.animal_id)
    return change


def _move(books: Books, change: Change, tracks: Sequence[Track], animal: int) -> None:
    ids = [track.id for track in tracks]
    if books.session.scalar(
        select(Encounter.id).where(Encounter.track_id.in_(ids), Encounter.other_id.in_(ids)).limit(1)
    ):
        raise SeenTogetherError("two of these sightings were in one picture, so they are not one animal")
    touched = {animal, *(track.animal_id for track in tracks if track.animal_id)}
    for track in tracks:
        log.rule(books, change, track, animal, is_her=True)
        _give(books, change, track, animal)
        if naming.is_current(books, track):
            _teach(books, change, track, animal)
    _settle(books, touched)


def _give(books: Books, change: Change, track: Track, animal: int | None) -> None:
    taught = select(Reference).where(Reference.track_id == track.id, Reference.animal_id.is_not(None))
    if track.animal_id != animal:
        log.assign(books, change, track, animal)
        for reference in books.session.scalars(taught).all():
            log.assign(books, change, reference, animal)
        track.matched, track.evidence = None, 0.0
    track.confidence, track.teaches = float(animal is not None), animal is not None


def _teach(books: Books, change: Change, track: Track, animal: int) -> None:
    known = {row.cutout for row in galleries.active_references(books, animal, track.modality)}
    for look in track.looks[: naming.VOTERS]:
        if look.cutout and (key := books.farm.objects.put("cutouts", look.cutout)) not in known:
            seen = (unpack_array(look.embedding), galleries.view_of(look))
            log.assign(
                books,
                change,
                references.new_reference(books, key, *seen, "machine", track.id, track.modality),
                animal,
            )


def _settle(books: Books, touched: set[int]) -> None:
    for animal in touched:
        references.refill(books, animal)
        animals.recount_last_seen(books, animal)


def _let_others_vote(books: Books) -> None:
    """A track that fitted two identities may now fit one."""
    newest = select(Track.id).filter_by(farm_id=books.farm.id).order_by(Track.id.desc()).limit(10 * REVOTED)
    torn = select(Track).where(Track.id.in_(newest), Track.animal_id.is_(None), Track.confidence > 0.05)
    for track in books.session.scalars(torn.order_by(Track.id.desc()).limit(REVOTED)).all():
        naming.consider(books, track)


def _counted(tracks: Sequence[Track]) -> str:
    return "A sighting" if len(tracks) == 1 else f"{len(tracks)} sightings"

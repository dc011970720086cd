"""A farm's own pictures: the crops that its cameras kept, and the references that people confirmed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import Select, func, select

from herdmark.adapt.domain import NONE, Glimpse
from herdmark.evaluation import herds, tracks
from herdmark.herd import cameras, confirmed, galleries
from herdmark.herd.farm import Books, Farm
from herdmark.stores.codecs import unpack_cutout
from herdmark.stores.objects import MissingObjectError
from herdmark.stores.tables import Crop, Encounter, Reference, Stream, Track
from herdmark.training.course import evenly
from herdmark.vision.view import View

CROPS_A_TRACK = 8  # More of one track are mostly near-copies.
HELD_OUT_EVERY, EVIDENCE_ANIMALS, EVIDENCE_PICTURES = 4, 200, 20
PARTED_FROM = 20  # of an animal's tracks


@dataclass(frozen=True)
class Stored:
    """A glimpse whose picture is yet to be fetched."""

    cutout: str
    view: View
    animal: str = ""
    track: int = NONE
    others: frozenset[int] = frozenset()


def fetched(farm: Farm, stored: Iterable[Stored]) -> Iterator[Glimpse]:
    for each in stored:
        with suppress(MissingObjectError):  # The oldest crops are being pruned.
            cutout = unpack_cutout(farm.objects.get(each.cutout))
            yield Glimpse(each.animal, cutout, each.view, each.track, each.others)


def confirmed_references(books: Books) -> list[Stored]:
    by_animal = confirmed.references(books)
    chosen = evenly(list(by_animal), EVIDENCE_ANIMALS)
    return [_stored(row, animal) for animal in chosen for row in evenly(by_animal[animal], EVIDENCE_PICTURES)]


def newest_tracks(books: Books) -> list[Stored]:
    return _crops_of(books, tracks.newest(list(_crop_counts(books))), labelled=set())


def for_adaptation(books: Books, most: int) -> list[Stored]:
    """Newest first, but without the gate's: the very newest tracks, and some of the confirmed animals.

    Those are always the same animals, or last month's model would have been trained on them.
    """
    by_animal = confirmed.references(books)
    able = [animal for animal, rows in by_animal.items() if len(rows) >= herds.MIN_PICTURES]
    labelled = by_animal.keys() - {*able[: herds.MIN_ANIMALS], *able[herds.MIN_ANIMALS :: HELD_OUT_EVERY][1:]}
    references = evenly([_stored(row, a) for a in sorted(labelled) for row in by_animal[a]], most // 2)
    counts, chosen, room = _crop_counts(books), [], most - len(references)
    for track in sorted(counts.keys() - tracks.newest(list(counts)), reverse=True):
        if (room := room - min(counts[track], CROPS_A_TRACK)) < 0:
            break
        chosen.append(track)
    return references + _crops_of(books, chosen, labelled)


def _crops(books: Books) -> Select[Crop]:
    return select(Crop).join(Track).join(Stream).where(Crop.farm_id == books.farm.id, Stream.counts)


def _crop_counts(books: Books) -> dict[int, int]:
    counted = _crops(books).with_only_columns(Crop.track_id, func.count()).group_by(Crop.track_id)
    return dict(books.session.execute(counted).all())


def _crops_of(books: Books, run: list[int], labelled: set[int]) -> list[Stored]:
    """Of an unbroken run of tracks."""
    if not run:
        return []
    session, within = books.session, Track.id.between(min(run), max(run))
    crops = defaultdict(list)
    for row in session.scalars(_crops(books).where(within).order_by(Crop.id)):
        crops[row.track_id].append(row)
    own = select(Track.id, Track.animal_id).join(Stream).where(Stream.farm_id == books.farm.id, within)
    sure = session.execute(own.where(Track.teaches, confirmed.is_confirmed(Track)))
    animals = {track: animal for track, animal in sure if animal in labelled}

    others = defaultdict(set)
    met = own.join(Encounter, Encounter.track_id == Track.id).with_only_columns(Track.id, Encounter.other_id)
    elsewhere = cameras.at_once().where(Stream.farm_id == books.farm.id, within)
    for pairs in (met, elsewhere.with_only_columns(Track.id, cameras.Elsewhere.id)):
        for track, other in session.execute(pairs):
            others[track].add(other)
    for track, animal in session.execute(confirmed.parted(books)).all():
        if track in crops and session.get_one(Track, track).animal_id != animal:
            hers = own.where(Track.animal_id == animal, Track.teaches).order_by(Track.id).limit(PARTED_FROM)
            others[track].update(session.scalars(hers))
    return [
        _stored(row, animals.get(track), track, frozenset(others[track] & crops.keys()))
        for track in sorted(crops)
        for row in evenly(crops[track], CROPS_A_TRACK)
    ]


def _stored(
    row: Crop | Reference, animal: int | None, track: int = NONE, others: frozenset[int] = frozenset()
) -> Stored:
    return Stored(row.cutout, galleries.view_of(row), str(animal or ""), track, others)

"""A farm's own pictures: the crops that its cameras kept, and the references that people confirmed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from sqlalchemy import Select, func, or_, select

from herdmark.adapt.domain import NONE, Glimpse
from herdmark.evaluation import herds, tracks
from herdmark.herd import cameras, confirmed, galleries
from herdmark.herd.farm import Books, Farm
from herdmark.modalities import Modality
from herdmark.stores.codecs import unpack_cutout
from herdmark.stores.objects import MissingObjectError
from herdmark.stores.tables import Crop, Encounter, Reference, Stream, Track
from herdmark.training.course import evenly
from herdmark.vision.view import View

CROPS_A_TRACK = 8  # More of one track are mostly near-copies.
HELD_OUT_EVERY, EVIDENCE_ANIMALS, EVIDENCE_PICTURES = 4, 200, 20
RECENT, RECENT_CROPS = timedelta(days=31), 20_000  # whichever reaches further back
RUNS = 12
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


def confirmed_references(books: Books, modality: Modality) -> list[Stored]:
    by_animal = confirmed.references(books, modality)
    return _references(by_animal, evenly(list(by_animal), EVIDENCE_ANIMALS))


def newest_tracks(books: Books) -> list[Stored]:
    runs = _spread(dict.fromkeys(_divided(books)[1], 1), tracks.MAX_TRACKS)
    return _crops_of(books, runs, labelled=set())


def for_adaptation(books: Books, most: int) -> list[Stored]:
    """All but the gate's: the newest tracks, and some confirmed animals, the same each month."""
    by_animal = confirmed.references(books)
    able = [animal for animal, rows in by_animal.items() if len(rows) >= herds.MIN_PICTURES]
    free = [a for a in by_animal if a % HELD_OUT_EVERY and a not in able[: herds.MIN_ANIMALS]]
    labelled = evenly(free, most // (2 * EVIDENCE_PICTURES))
    references = _references(by_animal, labelled)
    return references + _crops_of(books, _spread(_divided(books)[0], most - len(references)), set(labelled))


def _references(by_animal: dict[int, list[Reference]], animals: list[int]) -> list[Stored]:
    return [
        _stored(row, animal) for animal in animals for row in evenly(by_animal[animal], EVIDENCE_PICTURES)
    ]


def _crops(books: Books) -> Select[Crop]:
    return select(Crop).join(Track).join(Stream).where(Crop.farm_id == books.farm.id, Stream.counts)


def _divided(books: Books) -> tuple[dict[int, int], list[int]]:
    """The recent tracks: those to train on, with how many crops each gives, and the gate's."""
    counted = _crops(books).with_only_columns(Crop.track_id, func.count(), func.max(Crop.stored_at))
    rows = books.session.execute(counted.group_by(Crop.track_id).order_by(Crop.track_id.desc())).all()
    sizes, crops = {}, 0
    for track, count, stored_at in rows:
        if crops >= RECENT_CROPS and stored_at < rows[0][2] - RECENT:
            break
        sizes[track], crops = min(count, CROPS_A_TRACK), crops + count
    held = tracks.newest(list(sizes), len(sizes))
    return {track: sizes[track] for track in sizes.keys() - held}, held


def _spread(sizes: dict[int, int], room: int) -> list[list[int]]:
    """Unbroken runs of tracks, so that many have met, from the whole period, so that some are by day."""
    if sum(sizes.values()) <= room:
        return [sorted(sizes)] if sizes else []
    runs = []
    for number, part in enumerate(np.array_split(np.array(sorted(sizes)), RUNS)):
        run = part[np.cumsum([sizes[track] for track in part]) <= room // (RUNS - number)].tolist()
        room -= sum(sizes[track] for track in run)
        runs += [run] if run else []
    return runs


def _crops_of(books: Books, runs: list[list[int]], labelled: set[int]) -> list[Stored]:
    if not runs:
        return []
    session, within = books.session, or_(*(Track.id.between(run[0], run[-1]) for run in runs))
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

"""What to ask a person, so that each answer names as much as it can."""

import math
from dataclasses import dataclass, field

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import selectinload

from herdmark.arrays import Array
from herdmark.gallery.similarity import likeness
from herdmark.herd import galleries, log
from herdmark.herd.farm import Books
from herdmark.modalities import Modality
from herdmark.pipeline import looks, naming
from herdmark.stores.tables import Encounter, Label, Ruling, Track
from herdmark.vision.view import View

RECENT, LOOSE = 5000, 60  # tracks: that say what is seen most, and that are grouped if they have no name
SUGGESTED, LEAST_CHANCE = 3, 0.02
COMPARED = 6  # of her looks
SAME = 6.0  # evidence on which two tracks are shown as one animal


@dataclass
class Question:
    """Who is this? Of a provisional animal, or of tracks with no name that look alike."""

    label: Label | None
    tracks: list[int]  # the clearest first
    sightings: int
    modality: Modality
    likeliest: list[tuple[Label, float]] = field(default_factory=list)


def questions(books: Books, first: int, count: int) -> tuple[list[Question], int]:
    """Some, the most useful first, and how many there are."""
    labels = log.labels(books)
    columns = select(Track.id, Track.animal_id, Track.clear_frames, Track.modality, Track.model)
    recent = books.session.execute(
        columns.filter_by(farm_id=books.farm.id).order_by(Track.id.desc()).limit(RECENT)
    ).all()
    recent = sorted(recent, key=lambda track: -track.clear_frames)
    asked: dict[int, Question] = {}
    for track in recent:
        if (label := labels.get(track.animal_id)) and label.provisional:
            question = asked.setdefault(label.animal_id, Question(label, [], 0, track.modality))
            question.tracks.append(track.id)
            question.sightings += track.clear_frames
    loose = [
        t.id for t in recent if not t.animal_id and t.clear_frames and t.model == books.model_for(t.modality)
    ]
    waiting = sorted(
        [*asked.values(), *_groups(books, loose[:LOOSE])], key=lambda question: -question.sightings
    )
    for question in waiting[first : first + count]:
        question.likeliest = _likeliest(books, question, labels)
    return waiting[first : first + count], len(waiting)


def any_provisional(books: Books) -> bool:
    """Among those whom the questions would ask about."""
    recent = select(Track.animal_id).filter_by(farm_id=books.farm.id).order_by(Track.id.desc()).limit(RECENT)
    unnamed = select(Label.id).filter_by(farm_id=books.farm.id, until=None, provisional=True)
    return books.session.scalar(unnamed.where(Label.animal_id.in_(recent)).limit(1)) is not None


def _tracks(books: Books, numbers: list[int]) -> list[Track]:
    found = select(Track).where(Track.id.in_(numbers)).options(selectinload(Track.looks))
    return list(books.session.scalars(found.order_by(Track.clear_frames.desc(), Track.id)))


def _groups(books: Books, numbers: list[int]) -> list[Question]:
    """A track joins the first group whose first track it surely is, unless it met one of them."""
    among = Encounter.track_id.in_(numbers) & Encounter.other_id.in_(numbers)
    met = {
        tuple(pair)
        for pair in books.session.execute(select(Encounter.track_id, Encounter.other_id).where(among))
    }
    groups: list[tuple[Question, Array]] = []
    for track in _tracks(books, numbers):
        own, calibration = looks.embeddings_of(track), books.calibration_for(track.modality)
        for group, first in groups:
            if (
                len(own)
                and len(first)
                and group.modality == track.modality
                and calibration.evidence(likeness(own, first[:, 0]).max(1).mean()) > SAME
                and not any((track.id, other) in met for other in group.tracks)
            ):
                break
        else:
            groups.append((group := Question(None, [], 0, track.modality), own))
        group.tracks.append(track.id)
        group.sightings += track.clear_frames
    return [group for group, _ in groups]


def _likeliest(books: Books, question: Question, labels: dict[int, Label]) -> list[tuple[Label, float]]:
    """Among the numbered animals whom she has not met, and whom nobody has said that she is not."""
    gallery, tracks = galleries.live(books, question.modality), question.tracks[:LOOSE]
    if question.label:
        own = gallery.embeddings(gallery.animals == question.label.animal_id)[:, None]
    else:
        own = looks.embeddings_of(books.session.get_one(Track, tracks[0]))
    if not len(own) or not len(gallery.herd):
        return []
    met = (
        select(Track.animal_id)
        .join(Encounter, Encounter.other_id == Track.id)
        .where(Encounter.track_id.in_(tracks))
    )
    others = {
        *books.session.scalars(met),
        *(r.animal_id for r in log.rulings(books, Ruling.track_id.in_(tracks), ~Ruling.is_her)),
    }
    numbered = [animal for animal, label in labels.items() if not label.provisional and animal not in others]
    some = own[:: math.ceil(len(own) / COMPARED)]
    evidence = naming.pooled(gallery.evidence_of_each(some, [View()] * len(some)))
    chances = naming.confidences_without(evidence, ~np.isin(gallery.herd, numbered))
    best = np.argsort(-chances)[:SUGGESTED]
    return [(labels[gallery.herd[n]], float(chances[n])) for n in best if chances[n] >= LEAST_CHANCE]

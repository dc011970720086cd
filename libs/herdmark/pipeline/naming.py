"""How a track comes by a name, and what the herd learns from it."""

import numpy as np
from sqlalchemy import select

from herdmark.arrays import Array
from herdmark.gallery.calibration import NAMING_CONFIDENCE, confidences
from herdmark.gallery.matching import Gallery
from herdmark.gallery.similarity import cosine
from herdmark.herd import animals, galleries, log, references
from herdmark.herd.farm import Books
from herdmark.pipeline import looks
from herdmark.stores.codecs import unpack_array
from herdmark.stores.tables import Encounter, Track
from herdmark.vision.view import View

VOTERS = 3  # A track's evidence for an animal is the mean of its best three looks.
TEACHING_CONFIDENCE = 0.98
MERGING_CONFIDENCE = 0.99
FOUNDING_LOOKS = 5
FOUNDING_CONFIDENCE = 0.8  # that she is nobody we know
NEW_REFERENCE = 0.85  # a cosine below which a look adds to what her references show
RULED_OUT = -100.0


def consider(books: Books, track: Track) -> None:
    """Lets the track vote, against the gallery as it is now."""
    if not track.looks:
        return
    if looks.is_plain(track):
        if not track.teaches:
            _give(books, track, None)
            track.confidence = 0.0
        return
    gallery, evidence = _vote(books, track)
    if _merge_doubles(books, track, gallery, evidence):
        gallery, evidence = _vote(books, track)
    retired = track.animal_id is not None and track.animal_id not in gallery.herd
    if not track.teaches and not retired:
        _decide(books, track, gallery, evidence)
    if track.teaches and track.open:
        _teach(books, track)


def contradicts(books: Books, track: Track, embedding: Array, view: View) -> bool:
    """Whether this look is surely of an animal who is surely not the track's: the tracker has slipped."""
    gallery = galleries.live(books)
    if track.animal_id is None or not len(gallery.herd) or not gallery.calibration.has_pattern(embedding):
        return False
    chances = confidences(gallery.evidence(embedding, view))
    other = int(gallery.herd[chances.argmax()])
    if other == track.animal_id or chances.max() < NAMING_CONFIDENCE:
        return False
    labels = log.labels(books)
    return track.animal_id in labels and not animals.may_be_one(books, labels[track.animal_id], labels[other])


def _vote(books: Books, track: Track) -> tuple[Gallery, Array]:
    """The evidence for each of the herd. A track's looks are far from independent, so it is not summed."""
    gallery = galleries.live(books)
    each = [
        gallery.evidence(unpack_array(look.embedding), galleries.view_of(look), track.id)
        for look in track.looks
    ]
    evidence = np.sort(each, axis=0)[-VOTERS:].mean(0)
    # The look that won her name may have made way for others since.
    return gallery, np.where(gallery.herd == track.animal_id, np.maximum(evidence, track.evidence), evidence)


def _rivals(books: Books, track: Track) -> list[Track]:
    """Named tracks that shared a frame with this one."""
    met = select(Track).join(Encounter, Encounter.other_id == Track.id).where(Encounter.track_id == track.id)
    return list(books.session.scalars(met.where(Track.animal_id.is_not(None))))


def _decide(books: Books, track: Track, gallery: Gallery, evidence: Array) -> None:
    rivals = _rivals(books, track)
    for rival in rivals:
        evidence[(gallery.herd == rival.animal_id) & (rival.teaches | (evidence <= rival.evidence))] = (
            RULED_OUT
        )
    chances = confidences(evidence)
    track.confidence = float(chances.max(initial=0))
    if track.confidence < NAMING_CONFIDENCE:
        _give(books, track, None)
        if track.open and len(track.looks) >= FOUNDING_LOOKS and 1 - chances.sum() >= FOUNDING_CONFIDENCE:
            _found(books, track, float(1 - chances.sum()))
        return
    animal = int(gallery.herd[chances.argmax()])
    for rival in rivals:
        if rival.animal_id == animal:
            _give(books, rival, None)
            rival.confidence = 0.0
    _give(books, track, animal)
    track.evidence = float(evidence.max())
    track.teaches = track.open and len(track.looks) >= VOTERS and track.confidence >= TEACHING_CONFIDENCE


def _give(books: Books, track: Track, animal: int | None) -> None:
    if track.animal_id != animal:
        log.assign(books, log.begin(books, "vote", "machine", f"track {track.number}"), track, animal)


def _found(books: Books, track: Track, confidence: float) -> None:
    change = log.begin(books, "found", "machine", "")
    label = animals.arrive(books, change)
    change.summary = f"{label.name} first seen"
    log.assign(books, change, track, label.animal_id)
    track.teaches, track.confidence, track.evidence = True, min(confidence, 0.99), 0.0


def _merge_doubles(books: Books, track: Track, gallery: Gallery, evidence: Array) -> bool:
    """A track that is surely each of two animals, who were never seen together, shows that they are one.

    That happens when a cow known by one flank was met again by the other, and now turns round.
    """
    if len(track.looks) < VOTERS or len(gallery.herd) < 2:
        return False
    hers = gallery.herd == track.animal_id
    first, second = np.argsort(-np.where(hers & track.teaches, np.inf, evidence))[:2]
    if (
        confidences(np.where(np.arange(len(evidence)) == first, RULED_OUT, evidence))[second]
        < MERGING_CONFIDENCE
    ):
        return False
    pair, labels = gallery.herd[[first, second]].tolist(), log.labels(books)
    kept, absorbed = sorted(
        (labels[animal] for animal in pair), key=lambda label: (label.provisional, label.id)
    )
    if any(rival.animal_id in pair for rival in _rivals(books, track)) or not animals.may_be_one(
        books, kept, absorbed
    ):
        return False
    animals.merge(books, absorbed, kept, "machine")
    return True


def _teach(books: Books, track: Track) -> None:
    """Offers the gallery the track's new looks. That is how it learns her other flank, and how she lies."""
    for look in track.looks:
        if look.offered or track.animal_id is None or look.cutout is None:
            continue
        look.offered = True
        gallery, embedding, view = (
            galleries.live(books),
            unpack_array(look.embedding),
            galleries.view_of(look),
        )
        own = gallery.embeddings[gallery.animals == track.animal_id]
        if len(own) and cosine(embedding, own).max() >= NEW_REFERENCE:
            continue
        if (
            len(own)
            and confidences(gallery.evidence(embedding, view))[gallery.herd != track.animal_id].sum() > 0.5
        ):
            continue
        key = books.farm.objects.put("cutouts", look.cutout)
        reference = references.new_reference(books, key, embedding, view, "machine", track.id)
        log.assign(
            books, log.begin(books, "vote", "machine", f"track {track.number}"), reference, track.animal_id
        )
        references.trim(books, track.animal_id)

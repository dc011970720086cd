"""How a track comes by a name, and what the herd learns from it."""

from datetime import datetime, timedelta
from itertools import compress

import numpy as np
from sqlalchemy import Exists, bindparam, select

from herdmark.arrays import Array
from herdmark.gallery.calibration import NAMING_CONFIDENCE, confidences
from herdmark.gallery.matching import Gallery
from herdmark.gallery.similarity import cosine
from herdmark.herd import animals, cameras, galleries, log, references, streams
from herdmark.herd.farm import Books
from herdmark.modalities import Modality
from herdmark.pipeline import looks
from herdmark.stores.codecs import unpack_array
from herdmark.stores.tables import Assignment, Change, Encounter, Reference, Ruling, Stream, Track
from herdmark.vision.view import View

VOTERS = 3
TEACHING_CONFIDENCE = 0.98
MERGING_CONFIDENCE, BRIDGING_CONFIDENCE = 0.99, 0.5  # on one track, and on the best looks of each of two
BRIDGING_EVIDENCE = 6.5  # however small the herd: the best of many looks at another cow often reaches 4
UNLIKE = 2.0  # evidence
FOUNDING_LOOKS = 5
FOUNDING_CONFIDENCE = 0.8  # that she is nobody we know
NEW_REFERENCE = 0.85  # a cosine below which a look adds to what her references show
CONCEIVABLE = -2.0  # Evidence below this changes no decision.
REFRESH_EVERY = timedelta(hours=12)
RULED_OUT = -100.0
# It is run for every frame, and takes longer to put together than to run.
DOUBLED = cameras.at_once().where(
    Track.id.in_(bindparam("named")), cameras.Elsewhere.animal_id == Track.animal_id
)


def consider(books: Books, track: Track) -> None:
    """Lets the track vote, against the gallery as it is now."""
    track.vote_due = False
    if not track.looks or not is_current(books, track):
        return
    if looks.is_plain(track):
        if not track.teaches:
            log.release(books, track)
        return
    gallery, evidence, each = _vote(books, track)
    if _merge_doubles(books, track, gallery, evidence, each):
        gallery, evidence, _ = _vote(books, track)
    retired = track.animal_id is not None and track.animal_id not in gallery.herd
    if not track.teaches and not retired:
        _decide(books, track, gallery, evidence)
    if track.teaches and track.open:
        teach(books, track)


def is_current(books: Books, track: Track) -> bool:
    """Whether its looks are of the model that made the gallery."""
    return track.model == books.model_for(track.modality)


def contradicted(
    books: Books, modality: Modality, names: dict[int, int], embeddings: Array, views: list[View]
) -> set[int]:
    """Of the looks that have `names`, those that are surely of an animal who is surely another."""
    if not names or not len((gallery := galleries.live(books, modality)).herd):
        return set()
    patterned = [look for look in names if gallery.calibration.has_pattern(embeddings[look])]
    doubted = gallery.may_name_others_than(np.array([names[n] for n in patterned]), embeddings[patterned])
    return {
        look
        for look in compress(patterned, doubted)
        if _is_another(books, gallery, names[look], embeddings[look], views[look])
    }


def _is_another(books: Books, gallery: Gallery, animal: int, embedding: Array, view: View) -> bool:
    chances = confidences(gallery.evidence(embedding, view))
    other = int(gallery.herd[chances.argmax()])
    if other == animal or chances.max() < NAMING_CONFIDENCE:
        return False
    labels = log.labels(books)
    return animal not in labels or not animals.may_be_one(books, labels[animal], labels[other])


def keep_to_one_place(books: Books, tracks: list[Track]) -> None:
    """Of two tracks that prove to bear one name in two places at once, the weaker votes again without it."""
    named = [track.id for track in tracks if track.animal_id]

    def claim(track: Track) -> tuple[bool, float, int]:
        return (
            bool(books.session.scalar(select(is_founder() | is_ruled_hers()).where(Track.id == track.id))),
            track.evidence,
            -track.id,
        )

    for one, other in books.session.execute(DOUBLED, {"named": named}).all():
        if one.animal_id and one.animal_id == other.animal_id:
            weaker = min(one, other, key=claim)
            withdraw(books, weaker)
            if is_current(books, weaker):
                _decide(books, weaker, *_vote(books, weaker)[:2], yielding=True)


def is_founder() -> Exists:
    return (
        select(Assignment.id)
        .join(Change)
        .where(Assignment.track_id == Track.id, Change.kind == "found")
        .exists()
    )


def is_ruled_hers() -> Exists:
    ruled = select(Ruling.id).join(Change).where(Ruling.track_id == Track.id, Ruling.is_her)
    return ruled.where(Change.undone_at.is_(None)).exists()


def withdraw(books: Books, track: Track) -> None:
    """Takes back the track's name, and what it taught under it."""
    log.release(books, track)
    for reference in books.session.scalars(select(Reference).filter_by(track_id=track.id, active=True)).all():
        log.vote(books, reference, None)


def pooled(evidence: Array | list[Array]) -> Array:
    """Of several looks at one animal, the mean of the best. They are too alike for a sum."""
    best: Array = np.sort(evidence, axis=0)[-VOTERS:].mean(0)
    return best


def confidences_without(evidence: Array, set_aside: Array) -> Array:
    return confidences(np.where(set_aside, RULED_OUT, evidence))


def _vote(books: Books, track: Track) -> tuple[Gallery, Array, Array]:
    """With the evidence for each of the herd: the track's, and each of its looks'."""
    gallery, views = galleries.live(books, track.modality), list(map(galleries.view_of, track.looks))
    each = gallery.evidence_of_each(looks.embeddings_of(track), views, track.id)
    if track.modality == "dorsal":  # Every frame shows the whole back, so the best are only the luckiest.
        return gallery, np.mean(each, 0), each
    evidence, is_hers = pooled(each), gallery.herd == track.animal_id
    # The look that won her name may have made way for others since.
    return gallery, np.where(is_hers, np.maximum(evidence, track.evidence), evidence), each


def _rivals(books: Books, track: Track, candidates: Array) -> list[Track]:
    """Tracks that are other animals than this one, and hold one of the candidates' names."""
    met = select(Track).join(Encounter, Encounter.other_id == Track.id).where(Encounter.track_id == track.id)
    rivals = list(books.session.scalars(met.where(Track.animal_id.in_(candidates.tolist()))))
    if track.first_seen is None:
        return rivals
    apart = cameras.at_once().where(
        Track.id == track.id, cameras.Elsewhere.animal_id.in_(candidates.tolist())
    )
    return rivals + [other for _, other in books.session.execute(apart)]


def _decide(books: Books, track: Track, gallery: Gallery, evidence: Array, yielding: bool = False) -> None:
    rivals = _rivals(books, track, gallery.herd[evidence > CONCEIVABLE])
    denials = log.rulings(books, Ruling.track_id == track.id, ~Ruling.is_her)
    taken = np.isin(gallery.herd, [ruling.animal_id for ruling in denials])
    for rival in rivals:
        taken |= (gallery.herd == rival.animal_id) & (yielding | rival.teaches | (evidence <= rival.evidence))
    chances = confidences_without(evidence, taken)
    confidence, nobody = float(chances.max(initial=0)), float(1 - chances.sum())
    if confidence < NAMING_CONFIDENCE:
        log.release(books, track)
        track.confidence = confidence
        if track.open and len(track.looks) >= FOUNDING_LOOKS and nobody >= FOUNDING_CONFIDENCE:
            _found(books, track, nobody)
        return
    animal = int(gallery.herd[chances.argmax()])
    for rival in rivals:
        if rival.animal_id == animal:
            log.release(books, rival)
    if animal != track.animal_id or evidence[chances.argmax()] > track.evidence:
        track.matched = _nearest_reference(books, track, gallery, animal)
    log.vote(books, track, animal)
    track.confidence, track.evidence = confidence, float(evidence[chances.argmax()])
    track.teaches = track.open and len(track.looks) >= VOTERS and confidence >= TEACHING_CONFIDENCE


def _nearest_reference(books: Books, track: Track, gallery: Gallery, animal: int) -> str | None:
    if not len(hers := np.flatnonzero((gallery.animals == animal) & (gallery.tracks != track.id))):
        return None
    best = cosine(looks.embeddings_of(track), gallery.embeddings(hers)).max(0).argmax()
    return books.session.get_one(Reference, int(gallery.ids[hers[best]])).cutout


def _found(books: Books, track: Track, confidence: float) -> None:
    change = log.begin(books, "found", "machine")
    label = animals.arrive(books, change)
    change.summary = f"{label.name} first seen"
    log.assign(books, change, track, label.animal_id)
    track.teaches, track.confidence = True, min(confidence, 0.99)


def _merge_doubles(books: Books, track: Track, gallery: Gallery, evidence: Array, each: Array) -> bool:
    """A track that is surely each of two animals, who were never seen together, shows that they are one.

    That happens when a cow known by one flank was met again by the other, and now turns round.
    """
    if len(track.looks) < VOTERS or len(gallery.herd) < 2:
        return False
    settled = (gallery.herd == track.animal_id) & track.teaches
    best_two = np.argsort(-np.where(settled, np.inf, evidence))[:2]
    pair = gallery.herd[best_two]
    runner_up = confidences_without(evidence, gallery.herd == pair[0])[best_two[1]]
    is_sure = runner_up >= MERGING_CONFIDENCE
    if evidence[best_two[1]] < UNLIKE or not (is_sure or _is_bridge(track, gallery, each, best_two)):
        return False
    if _rivals(books, track, pair) or not (is_sure or _is_second_bridge(books, track, pair)):
        return False
    labels = log.labels(books)
    kept, absorbed = sorted((labels[animal] for animal in pair), key=lambda it: (it.provisional, it.id))
    if not animals.may_be_one(books, kept, absorbed):
        return False
    animals.merge(books, absorbed, kept, "machine")
    track.confidence = max(track.confidence, MERGING_CONFIDENCE)
    return True


def _is_bridge(track: Track, gallery: Gallery, each: Array, best_two: Array) -> bool:
    """It fits both, and is unlike either only from where she has not been seen.

    Two look-alikes would both fit every look, or else differ from a view that both have shown.
    """
    if track.modality != "coat":
        return False
    pair = gallery.herd[best_two]
    # A turn shows each flank only briefly, so each look is judged alone.
    chances = [
        confidences_without(each, gallery.herd == other)[:, place]
        for place, other in zip(best_two, pair[::-1], strict=True)
    ]
    fits = (np.transpose(chances) >= BRIDGING_CONFIDENCE) & (each[:, best_two] >= BRIDGING_EVIDENCE)
    is_each = fits.any(0) | ((pair == track.animal_id) & track.teaches)
    unlike = each[:, best_two] <= UNLIKE
    if not is_each.all() or not (fits & unlike[:, ::-1]).any():
        return False
    return not any(
        gallery.has_seen(pair[which], galleries.view_of(track.looks[look]), looks.SAME_VIEW, track.id)
        for look, which in np.argwhere(unlike)
    )


def _is_second_bridge(books: Books, track: Track, pair: Array) -> bool:
    """In a large herd one turn seldom proves it, but two do."""
    track.bridges = "/".join(map(str, sorted(pair)))
    earlier = select(Track.id).where(Track.bridges == track.bridges, Track.farm_id == books.farm.id)
    return books.session.scalar(earlier.where(Track.id != track.id).limit(1)) is not None


def teach(books: Books, track: Track) -> None:
    """Offers the gallery the track's new looks. That is how it learns her other flank, and how she lies."""
    for look in track.looks:
        if look.offered or track.animal_id is None or look.cutout is None:
            continue
        look.offered = True
        embedding, view = unpack_array(look.embedding), galleries.view_of(look)
        gallery = galleries.live(books, track.modality)
        if _is_wanted(books, track) and _adds_to(gallery, track.animal_id, embedding, view):
            key = books.farm.objects.put("cutouts", look.cutout)
            reference = references.new_reference(
                books, key, embedding, view, "machine", track.id, track.modality
            )
            log.vote(books, reference, track.animal_id)
            references.trim(books, track.animal_id)
            if np.count_nonzero(gallery.animals == track.animal_id) < references.PER_ANIMAL:
                looks.note_learning(track)


def _is_wanted(books: Books, track: Track) -> bool:
    """A pig passes many times a day, and what is new about her back comes only as she grows."""
    if track.modality != "dorsal":
        return True
    own = galleries.active_references(books, track.animal_id, "dorsal")
    teachers = [books.session.get_one(Track, row.track_id) for row in own if row.track_id]
    return len(own) < FOUNDING_LOOKS or all(
        abs(_time_of(books, other) - _time_of(books, track)) >= REFRESH_EVERY for other in teachers
    )


def _time_of(books: Books, track: Track) -> datetime:
    return streams.time_of(books.session.get_one(Stream, track.stream_id), track.state["seen_at"])


def _adds_to(gallery: Gallery, animal: int, embedding: Array, view: View) -> bool:
    """Whether the look shows something new of her, and is not likelier somebody else."""
    own = gallery.embeddings(gallery.animals == animal)
    if not len(own):
        return True
    others = confidences(gallery.evidence(embedding, view))[gallery.herd != animal].sum()
    return bool(cosine(embedding, own).max() < NEW_REFERENCE and others < 0.5)

"""The tracker, with its memory in the database."""

from itertools import permutations

import numpy as np
from sqlalchemy import func, select

from herdmark.arrays import Array
from herdmark.gallery.similarity import cosine
from herdmark.herd.farm import Books
from herdmark.modalities import Modality
from herdmark.pipeline import looks, naming
from herdmark.stores.tables import Encounter, Stream, Track
from herdmark.vision.cutout import Cutout
from herdmark.vision.detections import SURE, Detections
from herdmark.vision.tracking import Expected, TrackState, associate
from herdmark.vision.view import View

PORTRAIT_SIDE = 320
SAME_BACK = 2.0  # evidence. Pigs queue, so the next one is soon just where the last one was.


def open_tracks(books: Books, stream: Stream) -> list[Track]:
    tracks = select(Track).filter_by(stream_id=stream.id, open=True).order_by(Track.id)
    return list(books.session.scalars(tracks))


def expected(books: Books, stream: Stream, offset_s: float) -> list[Expected]:
    tracks = select(Track.id, Track.animal_id, Track.state).filter_by(stream_id=stream.id, open=True)
    return [
        TrackState(**state).expected(track, animal is not None, offset_s)
        for track, animal, state in books.session.execute(tracks.order_by(Track.id))
    ]


def follow(
    books: Books, stream: Stream, tracks: list[Track], detections: Detections, offset_s: float
) -> dict[int, Track]:
    """The detections' tracks, carried on from the open `tracks` or new, with their states up to date.

    Those that were only followed are numbered after the others.
    """
    waiting, present = {track.id: track for track in tracks}, dict[int, Track]()
    in_last_frame = {track for track in tracks if not track.state["missed"]}
    for index, seen in enumerate(detections.followed, len(detections)):
        if track := waiting.pop(seen.track, None):
            track.state = (
                TrackState(**track.state).followed(seen.box, None, seen.posture, offset_s).model_dump()
            )
            present[index] = track
    if len(detections):
        present = _follow_by_coat(books, stream, list(waiting.values()), detections, offset_s) | present
    if not in_last_frame.issuperset(present.values()):  # or they have met already
        _note_encounters(books, list(present.values()))
    return present


def _follow_by_coat(
    books: Books, stream: Stream, waiting: list[Track], detections: Detections, offset_s: float
) -> dict[int, Track]:
    embeddings, postures = detections.embeddings, detections.postures
    assert embeddings is not None, "the embedding stage comes first"
    assert postures is not None, "the pose stage comes first"
    states = [TrackState(**track.state) for track in waiting]
    alike = np.array([_resemblance(embeddings, *pair) for pair in zip(waiting, states, strict=True)])
    owners = associate(states, detections.boxes, alike, offset_s)
    present = {}
    for index, clear in enumerate(looks.are_clear(detections)):
        cutout, score = detections.cutouts[index], detections.scores[index]
        seen = (detections.boxes[index], embeddings[index], postures[index], offset_s)
        track = waiting[owners[index]] if index in owners else None
        if track and clear and _has_slipped(books, track, embeddings[index], postures[index].view):
            looks.close(track)
        if track and track.open:
            state = states[owners[index]].followed(*seen)
        elif score >= SURE:
            track, state = _new_track(books, stream, detections.modality), TrackState.first(*seen)
        else:
            continue
        track.state = state.model_dump()
        _keep_if_best(track, cutout, float(score * (1 - detections.hidden[index])))
        if clear:
            view = state.posture.view if track.modality == "coat" else View()  # A back has but the one.
            looks.remember(track, cutout, embeddings[index], view, books.calibration_for(track.modality))
        present[index] = track
    return present


def miss_the_absent(tracks: list[Track], present: list[Track], offset_s: float) -> None:
    """Gives up on a track that has been hidden for long, or whose animal has turned up on another."""
    found_again = {track.animal_id for track in present} - {None}
    for track in tracks:
        if track.open and track not in present:
            state = TrackState(**track.state)
            state.missed += 1
            track.state = state.model_dump()
            if state.is_lost(offset_s) or track.animal_id in found_again:
                looks.close(track)


def _has_slipped(books: Books, track: Track, embedding: Array, view: View) -> bool:
    if track.modality == "dorsal":
        alike = _resemblance(embedding[None], track, TrackState(**track.state))
        is_other = books.calibration_for("dorsal").evidence(alike).item() < SAME_BACK
        return is_other or naming.contradicts(books, track, embedding, View())
    return looks.belies(track, embedding, view) or naming.contradicts(books, track, embedding, view)


def _resemblance(embeddings: Array, track: Track, state: TrackState) -> Array:
    remembered = np.array([state.embedding, *(embedding[0] for embedding in looks.embeddings_of(track))])
    best: Array = cosine(embeddings, remembered).max(1)
    return best


def _new_track(books: Books, stream: Stream, modality: Modality) -> Track:
    last = books.session.scalar(select(func.max(Track.number)).where(Track.stream_id == stream.id)) or 0
    track = Track(stream_id=stream.id, number=last + 1, state={}, portrait=b"", portrait_quality=-1)
    track.farm_id, track.modality, track.model = books.farm.id, modality, books.model_for(modality)
    return books.add(track)


def _keep_if_best(track: Track, cutout: Cutout, clarity: float) -> None:
    """A good portrait is large, plainly seen, and broadside on."""
    height, width = cutout.mask.shape
    quality = float(cutout.mask.sum() * clarity**4 * min(width / height, 1.5))
    if quality > track.portrait_quality:
        track.portrait, track.portrait_quality = (
            looks.portrait(cutout, track.modality, PORTRAIT_SIDE),
            quality,
        )


def _note_encounters(books: Books, present: list[Track]) -> None:
    ids = [track.id for track in present]
    among = Encounter.track_id.in_(ids) & Encounter.other_id.in_(ids)
    known = books.session.execute(select(Encounter.track_id, Encounter.other_id).where(among))
    new = set(permutations(ids, 2)) - {(track, other) for track, other in known}
    books.session.add_all(Encounter(track_id=track, other_id=other) for track, other in sorted(new))

"""The tracker, with its memory in the database."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import permutations
from typing import Any, Self

import numpy as np
from sqlalchemy import func, select

from herdmark.arrays import Array
from herdmark.gallery.similarity import cosine
from herdmark.herd.farm import Books
from herdmark.herd.timeline import LONGEST_TRACK_S
from herdmark.modalities import Modality
from herdmark.pipeline import looks, naming
from herdmark.stores.codecs import pack_array, unpack_array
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


def to_carry_on(books: Books, stream: Stream) -> list[Track]:
    """Around an upgrade, a track may be another version's. It keeps its name, and a new one takes over."""
    for track in (tracks := open_tracks(books, stream)):
        if not _is_readable(track):
            looks.close(track)
    return [track for track in tracks if track.open]


def _is_readable(track: Track) -> bool:
    return track.open and track.state["format"] == TrackState.model_fields["format"].default


@dataclass(frozen=True)
class Outlook:
    """A stream's open tracks, as they are after a frame: the state of each, and whether it has a name."""

    tracks: dict[int, tuple[dict[str, Any], bool]]

    @classmethod
    def of(cls, tracks: Iterable[Track]) -> Self:
        return cls(
            {track.id: (track.state, track.animal_id is not None) for track in tracks if _is_readable(track)}
        )

    def expected(self, offset_s: float) -> list[Expected]:
        return [
            TrackState(**state).expected(track, named, offset_s)
            for track, (state, named) in self.tracks.items()
        ]


def follow(
    books: Books, stream: Stream, tracks: list[Track], detections: Detections, offset_s: float
) -> dict[int, Track]:
    """The detections' tracks, carried on from the open `tracks` or new, with their states up to date.

    Those that were only followed are numbered after the others.
    """
    followed = {seen.track: index for index, seen in enumerate(detections.followed)}
    in_last_frame = {track for track in tracks if not track.state["missed"]}
    waiting = [track for track in tracks if track.id not in followed]
    present = _follow_by_coat(books, stream, waiting, detections, offset_s) if len(detections) else {}
    for track in tracks:
        if (index := followed.get(track.id)) is not None:
            seen = detections.followed[index]
            state = TrackState(**track.state).followed(seen.box, seen.posture, offset_s, embedded=False)
            track.state, present[len(detections) + index] = state.model_dump(), track
    if not in_last_frame.issuperset(present.values()):  # or they have met already
        _note_encounters(books, list(present.values()))
    return present


def _follow_by_coat(
    books: Books, stream: Stream, waiting: list[Track], detections: Detections, offset_s: float
) -> dict[int, Track]:
    embeddings, postures = detections.embeddings, detections.postures
    assert embeddings is not None, "the embedding stage comes first"
    assert postures is not None, "the pose stage comes first"
    looks.load(books, waiting)
    states = [TrackState(**track.state) for track in waiting]
    alike = np.array([_resemblance(embeddings, track) for track in waiting])
    owners = associate(states, detections.boxes, alike, offset_s)
    are_clear, present = looks.are_clear(detections), {}
    names = {i: name for i, owner in owners.items() if are_clear[i] and (name := waiting[owner].animal_id)}
    views = [it.view if detections.modality == "coat" else View() for it in postures]  # A back has but one.
    misnamed = naming.contradicted(books, detections.modality, names, embeddings, views)
    for index, clear in enumerate(are_clear):
        cutout, score, view = detections.cutouts[index], detections.scores[index], views[index]
        seen = (detections.boxes[index], postures[index], offset_s)
        track = waiting[owners[index]] if index in owners else None
        if track and (index in misnamed or (clear and _has_slipped(books, track, embeddings[index], view))):
            looks.close(track)
        if track and track.open:
            state = states[owners[index]].followed(*seen, embedded=True)
        elif score >= SURE:
            track, state = _new_track(books, stream, detections.modality), TrackState.first(*seen)
        else:
            continue
        track.state, track.embedding = state.model_dump(), pack_array(embeddings[index, 0])
        _keep_if_best(track, cutout, float(score * (1 - detections.hidden[index])))
        if clear:
            steady = state.posture.view if track.modality == "coat" else view
            looks.remember(track, cutout, embeddings[index], steady, books.calibration_for(track.modality))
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


def end_the_long(present: list[Track]) -> None:
    """A new track takes over from each, well before it would be too long for its first day to find."""
    for track in present:
        if (track.last_seen or 0) - (track.first_seen or 0) > LONGEST_TRACK_S / 2:
            looks.close(track)


def _has_slipped(books: Books, track: Track, embedding: Array, view: View) -> bool:
    if track.modality == "dorsal":
        alike = _resemblance(embedding[None], track)
        return bool(books.calibration_for("dorsal").evidence(alike).item() < SAME_BACK)
    return looks.belies(track, embedding, view)


def _resemblance(embeddings: Array, track: Track) -> Array:
    assert track.embedding, "an open track has one"
    remembered = np.array([unpack_array(track.embedding), *(look[0] for look in looks.embeddings_of(track))])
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

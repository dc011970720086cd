"""What a track keeps of the frames in which it was seen well."""

from dataclasses import asdict

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm.attributes import set_committed_value

from herdmark.arrays import Array
from herdmark.dorsal.back import Back
from herdmark.gallery.calibration import Calibration
from herdmark.gallery.similarity import cosine, most_varied
from herdmark.herd.farm import Books
from herdmark.modalities import Modality
from herdmark.stores.codecs import pack_array, pack_cutout, pack_jpeg, unpack_array
from herdmark.stores.tables import Look, Track
from herdmark.vision.cutout import Cutout, shrunk
from herdmark.vision.detections import Detections
from herdmark.vision.view import View, angle_between

MIN_SCORE = 0.9
MAX_HIDDEN = 0.25
MIN_PIXELS = 700
FIRST_LOOKS = 5  # are kept even if they are alike
MAX_LOOKS = 24
KEPT_FOR_PEOPLE = 2
NEW_LOOK = 0.88  # a cosine below which a look shows something new
MIN_PATTERNED_SHARE = 0.4
VOTE_EVERY = 10  # clear frames, even with no new look: the gallery may have changed
SAME_VIEW = 25.0  # degrees
SAME_VIEW_COAT = 0.4  # the least cosine of one coat with itself from the same view


def are_clear(detections: Detections) -> Array:
    large = np.array([cutout.mask.sum() >= MIN_PIXELS for cutout in detections.cutouts], bool)
    clear: Array = large & (detections.scores >= MIN_SCORE) & (detections.hidden <= MAX_HIDDEN)
    return clear


def remember(track: Track, cutout: Cutout, embedding: Array, view: View, calibration: Calibration) -> None:
    """Notes a clear look, and keeps it if it adds to those that the track has."""
    track.clear_frames += 1
    track.vote_due |= track.clear_frames % VOTE_EVERY == 0
    if not calibration.has_pattern(embedding):
        return
    track.patterned_frames += 1
    if len(track.looks) >= FIRST_LOOKS and cosine(embedding, embeddings_of(track)[:, 0]).max() >= NEW_LOOK:
        return
    track.looks.append(
        Look(embedding=pack_array(embedding), cutout=pack_cutout(cutout, quickly=True), **asdict(view))
    )
    track.vote_due = True
    if not track.teaches:
        note_learning(track)
    if len(track.looks) > MAX_LOOKS:
        newest = np.arange(len(track.looks)) == MAX_LOOKS
        track.looks = [track.looks[i] for i in most_varied(embeddings_of(track)[:, 0], MAX_LOOKS, newest)]


def note_learning(track: Track) -> None:
    """For a while she is embedded whenever she moves."""
    track.state = track.state | {"learned_at": track.state["seen_at"]}


def belies(track: Track, embedding: Array, view: View) -> bool:
    """Whether the track has been seen like this before, and had another coat."""
    seen_so = any(
        look.behaviour == view.behaviour
        and look.orientation is not None
        and view.orientation is not None
        and angle_between(look.orientation, view.orientation) <= SAME_VIEW
        for look in track.looks
    )
    return seen_so and bool(cosine(embedding, embeddings_of(track)[:, 0]).max() < SAME_VIEW_COAT)


def portrait(cutout: Cutout, modality: Modality, side: int) -> bytes:
    """A JPEG, for people to look at."""
    return pack_jpeg(
        shrunk(Back.of(cutout).picture(), side) if modality == "dorsal" else cutout.spotlit(side)
    )


def load(books: Books, tracks: list[Track]) -> None:
    """In one query, where asking each track would take one each."""
    theirs = select(Look).where(Look.track_id.in_([track.id for track in tracks])).order_by(Look.id)
    found = books.session.scalars(theirs).all()
    for track in tracks:
        set_committed_value(track, "looks", [look for look in found if look.track_id == track.id])


def embeddings_of(track: Track) -> Array:
    return np.array([unpack_array(look.embedding) for look in track.looks])


def is_plain(track: Track) -> bool:
    """Now and then a solid coat seems patterned, when the mask takes in some of a neighbour."""
    return track.patterned_frames < MIN_PATTERNED_SHARE * track.clear_frames


def close(track: Track) -> None:
    """Its looks can still vote. Unless it was sure, a few can yet become references, if a person names it."""
    track.open, track.embedding = False, None
    for look in track.looks[0 if track.teaches else KEPT_FOR_PEOPLE :]:
        look.cutout = None

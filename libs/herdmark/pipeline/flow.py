"""From one frame's detections to stored sightings.

All that is remembered between frames is in the database, and each frame is one transaction. So a run
can be killed anywhere and carried on, and a frame that comes twice is stored once.
"""

from collections.abc import Callable
from dataclasses import asdict
from typing import NamedTuple

from sqlalchemy import select

from herdmark.frames.frame import Moment
from herdmark.herd import animals, cameras, crops, segments, streams
from herdmark.herd.farm import Books, Farm
from herdmark.pipeline import following, looks, naming
from herdmark.stores.tables import Camera, FrameRow, SightingRow, Stream, Track
from herdmark.vision.detections import Detections
from herdmark.vision.tracking import TrackState

CROP_EVERY = 10  # clear frames of a track


class Stored(NamedTuple):
    frame: FrameRow
    tracks: dict[int, Track]  # of each detection that has one
    outlook: following.Outlook


def record(
    farm: Farm,
    stream_id: int,
    moment: Moment,
    detections: Detections,
    crop_quota: int = 0,
    jpeg: Callable[[], bytes] | None = None,
) -> dict[int, Track]:
    """The detections' tracks, or none if the frame was stored already."""
    with farm.writing() as books:
        stream = books.session.get_one(Stream, stream_id)
        if moment.sequence <= stream.position:
            return {}
        camera = cameras.camera_named(books, stream.camera)
        return store(books, camera, stream, moment, detections, crop_quota, jpeg).tracks


def store(
    books: Books,
    camera: Camera,
    stream: Stream,
    moment: Moment,
    detections: Detections,
    crop_quota: int,
    jpeg: Callable[[], bytes] | None,
) -> Stored:
    books.require_model(detections.model, detections.modality)
    is_first, stream.position = stream.position < 0, moment.sequence
    camera.modality, camera.unaudited = detections.modality, camera.unaudited + detections.by_student
    camera.unfamiliar = bool(camera.student) and not detections.by_student
    frame = books.add(FrameRow(stream_id=stream.id, doubtful=detections.doubtful, **asdict(moment)))
    if jpeg:
        cameras.show(camera, stream, frame, jpeg, is_first)
    before = following.to_carry_on(books, stream)
    present = following.follow(books, stream, before, detections, moment.offset_s)
    if stream.started_at:
        for track in present.values():
            track.last_seen = stream.started_at.timestamp() + moment.offset_s
            track.first_seen = track.first_seen or track.last_seen
    clear, sightings = looks.are_clear(detections), []
    for index, track in present.items():
        state = TrackState(**track.state)
        box = dict(zip(("x1", "y1", "x2", "y2"), map(round, state.box), strict=True))
        row = SightingRow(frame_id=frame.id, track_id=track.id, **box, **asdict(state.posture.view))
        if detections.sizes:
            row.length_m, row.width_m, row.height_m = detections.sizes[index]
        sightings.append(row)
        if (
            track.modality == "coat"
            and index < len(detections)
            and clear[index]
            and track.clear_frames % CROP_EVERY == 1
            and not stream.still
        ):
            crops.keep(books, frame, track, detections.cutouts[index], state.posture.view, crop_quota)
        if track.vote_due:
            naming.consider(books, track)
    following.miss_the_absent(before, list(present.values()), moment.offset_s)
    following.end_the_long(list(present.values()))
    books.session.add_all(sightings)
    _note_seen(books, stream, list(present.values()), moment.offset_s)
    segments.note(books, camera, frame, sightings)
    return Stored(frame, present, following.Outlook.of([*before, *present.values()]))


def finish(farm: Farm, stream_id: int, damage: str | None) -> None:
    """Closes the stream, and lets each track vote again on all that the farm has learned since."""
    with farm.writing() as books:
        stream = books.session.get_one(Stream, stream_id)
        streams.make_count(books, stream)
        if stream.finished_revision == books.row.revision:
            return
        for track in following.open_tracks(books, stream):
            looks.close(track)
        tracks = books.session.scalars(select(Track.id).filter_by(stream_id=stream_id)).all()
    for track_id in sorted(tracks):  # One at a time, so that a long video keeps no other writer waiting.
        with farm.writing() as books:
            track = books.session.get_one(Track, track_id)
            naming.consider(books, track)
            _note_seen(books, stream, [track], track.state["seen_at"])
    with farm.writing() as books:
        if not stream.still:
            animals.retire_unseen(books)
        stream = books.session.get_one(Stream, stream_id)
        stream.damage, stream.finished_revision = damage, books.row.revision


def _note_seen(books: Books, stream: Stream, tracks: list[Track], offset_s: float) -> None:
    animals.note_seen(books, [t.animal_id for t in tracks if t.animal_id], streams.time_of(stream, offset_s))

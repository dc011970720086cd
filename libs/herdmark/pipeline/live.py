"""Frames that arrive as messages: twice, late, by two roads, or with no picture.

Each message is stored once, as a frame. One with no picture to look at lends its time to the picture before
it. Where there is none to lend it to, that time is a gap.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Select, select

from herdmark.frames.frame import Moment
from herdmark.herd import animals, cameras, events, gaps, segments, streams
from herdmark.herd.farm import Books, Farm
from herdmark.pipeline import flow, following, looks, naming
from herdmark.stores.tables import Camera, FrameRow, SightingRow, Stream, Track, now
from herdmark.vision.detections import Detections

HOLD_S = 60.0  # how long a picture may stand for later ones that nobody looked at
BREAK_S = 30.0  # After so long unseen, tracks are not carried on.
CLOSE_AFTER = timedelta(minutes=10)


@dataclass(frozen=True)
class Arrival:
    camera: str
    stream: str
    settings: str
    source: str
    started_at: datetime | None
    lane: str  # the road that it came by. Each has tracks of its own.
    moment: Moment
    last: bool = False

    def time(self, later_s: float = 0.0) -> datetime | None:
        return self.started_at and self.started_at + timedelta(seconds=self.moment.offset_s + later_s)


def is_stored(books: Books, arrival: Arrival) -> bool:
    return _frame(books, arrival, arrival.moment.sequence) is not None


def outlook(books: Books, arrival: Arrival) -> following.Outlook:
    stream = _open_part(books.session.scalars(_parts(books, arrival)).all(), arrival)
    return following.Outlook.of(following.open_tracks(books, stream) if stream else [])


def record_picture(
    books: Books,
    camera: Camera,
    arrival: Arrival,
    detections: Detections,
    crop_quota: int,
    jpeg: Callable[[], bytes] | None = None,
) -> flow.Stored:
    """This and its fellows are for frames that are not yet stored."""
    with books.session.no_autoflush:
        parts = books.session.scalars(_parts(books, arrival)).all()
        stream = _part_for(books, camera, parts, arrival)
        before = _last_picture(books, stream)
    if before and arrival.moment.offset_s > before.offset_s + before.duration_s + BREAK_S:
        for track in following.open_tracks(books, stream):
            looks.close(track)
    camera.doubtful = detections.doubtful
    stored = flow.store(books, camera, stream, arrival.moment, detections, crop_quota, jpeg)
    frame, present = stored.frame, list(stored.tracks.values())
    # What said "unchanged" since this picture may have overtaken it on the other road.
    is_overtaken = any(part.position > frame.sequence for part in parts)
    if is_overtaken and (seconds := gaps.fill(books, f"orphaned/{_picture_key(arrival, frame.sequence)}")):
        segments.prolong(books, frame, seconds)
    _note_if_blind(books, arrival, frame, bool(present))
    naming.keep_to_one_place(books, present)
    events.queue(books, frame)
    return stored


def record_unchanged(books: Books, arrival: Arrival, since: int) -> None:
    """The camera still sees what it saw in the frame numbered `since`."""
    picture = _frame(books, arrival, since)
    if picture and picture.kind == "skipped":
        record_skipped(books, arrival)
        return
    _note_pictureless(books, arrival, "unchanged")
    if picture is None or picture.kind != "picture":
        _widen_gap(books, arrival, "orphaned", _picture_key(arrival, since))
        return
    tracks = books.session.scalars(
        select(Track).join(SightingRow).where(SightingRow.frame_id == picture.id)
    ).all()
    if time := arrival.time():
        for track in tracks:
            track.last_seen = max(time.timestamp(), track.last_seen or 0)
        animals.note_seen(books, [track.animal_id for track in tracks if track.animal_id], time)
        naming.keep_to_one_place(books, list(tracks))
    _note_if_blind(books, arrival, picture, bool(tracks))
    _prolong(books, picture, arrival.moment)


def record_skipped(books: Books, arrival: Arrival) -> None:
    """The models had no time for it. The camera is in effect sampled at a lower rate."""
    stream = _note_pictureless(books, arrival, "skipped")
    picture = _last_picture(books, stream)
    if picture and arrival.moment.offset_s - picture.offset_s <= HOLD_S:
        _prolong(books, picture, arrival.moment)
    else:
        _widen_gap(books, arrival, "overload", f"{stream.id}/{picture and picture.sequence}")


def close_ended(farm: Farm) -> int:
    """Finishes and counts the streams that ended or fell silent. A later frame opens one again."""
    with farm.reading() as books:
        due = select(Stream.id, Stream.close_after).where(
            Stream.farm_id == farm.id, Stream.close_after < now()
        )
        ended = books.session.execute(due.order_by(Stream.id)).all()
    for stream_id, close_after in ended:
        flow.finish(farm, stream_id, None)
        with farm.writing() as books:
            stream = books.session.get_one(Stream, stream_id)
            if stream.close_after == close_after:
                stream.close_after = None
    return len(ended)


def _parts(books: Books, arrival: Arrival) -> Select[Stream]:
    return select(Stream).filter_by(
        farm_id=books.farm.id, content=arrival.stream, camera=arrival.camera, settings=arrival.settings
    )


def _frame(books: Books, arrival: Arrival, sequence: int) -> FrameRow | None:
    frames = _parts(books, arrival).join(FrameRow).where(FrameRow.sequence == sequence)
    return books.session.scalar(frames.with_only_columns(FrameRow))


def _open_part(parts: Sequence[Stream], arrival: Arrival) -> Stream | None:
    own = (part for part in parts if part.lane == arrival.lane and part.detail == "whole")
    return max(
        (p for p in own if p.position < arrival.moment.sequence), key=lambda p: p.position, default=None
    )


def _part_for(books: Books, camera: Camera, parts: Sequence[Stream], arrival: Arrival) -> Stream:
    """Tracking needs frames in order, so one that comes too late for every part begins another."""
    stream = _open_part(parts, arrival) or streams.open_part(
        books,
        arrival.stream,
        arrival.camera,
        arrival.settings,
        arrival.source,
        arrival.started_at,
        arrival.lane,
    )
    stream.finished_revision, stream.close_after = None, now() + CLOSE_AFTER * (not arrival.last)
    cameras.note_frame(camera, arrival.time())
    return stream


def _last_picture(books: Books, stream: Stream) -> FrameRow | None:
    pictures = select(FrameRow).filter_by(stream_id=stream.id, kind="picture")
    return books.session.scalar(pictures.order_by(FrameRow.sequence.desc()).limit(1))


def _note_pictureless(books: Books, arrival: Arrival, kind: str) -> Stream:
    parts = books.session.scalars(_parts(books, arrival)).all()
    stream, moment = (
        _part_for(books, cameras.camera_named(books, arrival.camera), parts, arrival),
        arrival.moment,
    )
    stream.position = moment.sequence
    books.add(
        FrameRow(
            stream_id=stream.id, sequence=moment.sequence, offset_s=moment.offset_s, duration_s=0, kind=kind
        )
    )
    return stream


def _prolong(books: Books, picture: FrameRow, moment: Moment) -> None:
    segments.prolong(books, picture, moment.duration_s)
    events.queue(books, picture)


def _note_if_blind(books: Books, arrival: Arrival, picture: FrameRow, shows_animals: bool) -> None:
    """To find nobody in a doubtful picture is not to see an empty pen. The gap grows while that lasts."""
    if shows_animals or not picture.doubtful:
        return
    cause, key = "unreliable", f"{picture.stream_id}/{picture.sequence}"
    pictures = select(FrameRow).filter_by(stream_id=picture.stream_id, kind="picture")
    before = books.session.scalar(
        pictures.where(FrameRow.sequence < arrival.moment.sequence)
        .order_by(FrameRow.sequence.desc())
        .limit(1)
    )
    if (
        before
        and before.doubtful
        and not books.session.scalar(select(SightingRow.id).filter_by(frame_id=before.id).limit(1))
    ):
        key = gaps.newest(books, f"{cause}/{picture.stream_id}/").removeprefix(f"{cause}/") or key
    _widen_gap(books, arrival, "unreliable", key)


def _picture_key(arrival: Arrival, sequence: int) -> str:
    return f"{arrival.stream}/{arrival.settings}/{sequence}/{arrival.camera}"


def _widen_gap(books: Books, arrival: Arrival, cause: gaps.Cause, key: str) -> None:
    start, end = arrival.time(), arrival.time(arrival.moment.duration_s)
    gaps.note(books, f"{cause}/{key}", arrival.camera, cause, start, end, 0).frames += 1

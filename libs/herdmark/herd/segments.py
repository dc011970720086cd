"""Tracks as a few stretches each. They are what days are added up from, and all that is kept for good."""

from datetime import datetime

from sqlalchemy import delete, func, select

from herdmark.herd import cameras
from herdmark.herd.farm import Books, Farm
from herdmark.stores.tables import (
    Camera,
    Crop,
    Encounter,
    FrameRow,
    Look,
    Reference,
    Segment,
    SightingRow,
    Stream,
    Track,
)

JOIN_S = 1.0  # Frames do not come quite on time.
SEEN = ("behaviour", "side", "orientation", "x1", "y1", "x2", "y2", "length_m", "width_m", "height_m")
FRAMES_AT_ONCE, TRACKS_AT_ONCE = 500, 100


def note(books: Books, camera: Camera, frame: FrameRow, sightings: list[SightingRow]) -> None:
    settings, end_s = cameras.settings_of(camera), frame.offset_s + frame.duration_s
    latest = _latest(books, [seen.track_id for seen in sightings], frame)
    for seen in sightings:
        x, y, zone = (seen.x1 + seen.x2) / 2, (seen.y1 + seen.y2) / 2, None
        if camera.width and camera.height:
            zone = settings.zone_at(x / camera.width, y / camera.height)
        last = latest.get(seen.track_id)
        if (
            last
            and (last.behaviour, last.zone) == (seen.behaviour, zone)
            and frame.offset_s <= last.end_s + JOIN_S
        ):
            last.end_s = max(last.end_s, end_s)
        else:
            place = {"track_id": seen.track_id, "sequence": frame.sequence, "zone": zone}
            sample = {name: getattr(seen, name) for name in SEEN}
            books.session.add(Segment(start_s=frame.offset_s, end_s=end_s, **place, **sample))


def prolong(books: Books, frame: FrameRow, seconds: float) -> None:
    frame.duration_s = round(frame.duration_s + seconds, 3)
    tracks = books.session.scalars(select(SightingRow.track_id).filter_by(frame_id=frame.id)).all()
    for segment in _latest(books, list(tracks), frame).values():
        segment.end_s = max(segment.end_s, frame.offset_s + frame.duration_s)


def thin(farm: Farm, added_before: datetime) -> bool:
    """Deletes some of the detail of an old live stream. Returns whether there may be more to delete."""
    old = select(Stream).where(
        Stream.farm_id == farm.id, Stream.added_at < added_before, Stream.detail != "thin"
    )
    old = old.where(Stream.lane.is_not(None), Stream.close_after.is_(None)).order_by(Stream.id).limit(1)
    with farm.writing() as books:
        if stream := books.session.scalar(old):
            stream.detail = (
                "thinning" if _thin_frames(books, stream) or _thin_tracks(books, stream) else "thin"
            )
    return stream is not None


def _latest(books: Books, tracks: list[int], frame: FrameRow) -> dict[int, Segment]:
    begun = select(func.max(Segment.id)).where(
        Segment.track_id.in_(tracks), Segment.sequence <= frame.sequence
    )
    found = books.session.scalars(select(Segment).where(Segment.id.in_(begun.group_by(Segment.track_id))))
    return {segment.track_id: segment for segment in found}


def _thin_frames(books: Books, stream: Stream) -> bool:
    """A frame's row stays while a crop or a camera's picture is of it."""
    has_crop = select(Crop.id).where(Crop.frame_id == FrameRow.id).exists()
    in_use = has_crop | select(Camera.id).where(Camera.picture_frame_id == FrameRow.id).exists()
    has_sightings = select(SightingRow.id).where(SightingRow.frame_id == FrameRow.id).exists()
    due = select(FrameRow.id).where(FrameRow.stream_id == stream.id, has_sightings | ~in_use)
    frames = books.session.scalars(due.order_by(FrameRow.sequence).limit(FRAMES_AT_ONCE)).all()
    books.session.execute(delete(SightingRow).where(SightingRow.frame_id.in_(frames)))
    books.session.execute(delete(FrameRow).where(FrameRow.id.in_(frames), ~in_use))
    return bool(frames)


def _thin_tracks(books: Books, stream: Stream) -> bool:
    """One that gave a reference or a crop keeps its portrait, and whom it met."""
    due = select(Track).where(Track.stream_id == stream.id, Track.portrait_quality > 0).limit(TRACKS_AT_ONCE)
    tracks = {track.id: track for track in books.session.scalars(due)}
    givers = (select(kind.track_id).where(kind.track_id.in_(tracks)) for kind in (Reference, Crop))
    plain = tracks.keys() - {track for found in givers for track in books.session.scalars(found)}
    books.session.execute(delete(Look).where(Look.track_id.in_(tracks)))
    books.session.execute(
        delete(Encounter).where(Encounter.track_id.in_(plain) | Encounter.other_id.in_(plain))
    )
    for track in tracks.values():
        track.state, track.portrait_quality = {"seen_at": track.state["seen_at"]}, 0
        if track.id in plain:
            track.portrait = b""
    return bool(tracks)

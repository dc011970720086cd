"""Which files and camera runs a farm has seen, so that none is counted twice."""

from datetime import datetime, timedelta

from sqlalchemy import func, select, update

from herdmark.herd.farm import Books
from herdmark.stores.tables import Segment, Stream, Track


def open_stream(
    books: Books,
    content: str,
    camera: str,
    settings: str,
    source: str,
    still: bool,
    started_at: datetime | None,
) -> Stream:
    """The earlier reading of this file under these settings, or else a new one."""
    readings = _readings(books, content, camera)
    stream = next((s for s in readings if s.settings == settings), None)
    return stream or books.add(
        Stream(
            farm_id=books.farm.id,
            content=content,
            camera=camera,
            settings=settings,
            source=source,
            still=still,
            started_at=readings[-1].started_at if readings else started_at,
            counts=not readings,
        )
    )


def open_part(
    books: Books,
    content: str,
    camera: str,
    settings: str,
    source: str,
    started_at: datetime | None,
    lane: str,
) -> Stream:
    readings = _readings(books, content, camera)
    parts = [stream for stream in readings if stream.settings == settings]
    return books.add(
        Stream(
            farm_id=books.farm.id,
            content=content,
            camera=camera,
            settings=settings,
            source=source,
            still=False,
            started_at=started_at,
            counts=parts[0].counts if parts else not readings,
            part=len(parts),
            lane=lane,
        )
    )


def make_count(books: Books, stream: Stream) -> None:
    """A complete reading takes the place of the file's others for that camera."""
    for reading in _readings(books, stream.content, stream.camera):
        reading.counts = reading.settings == stream.settings


def redate(books: Books, stream: Stream, started_at: datetime) -> None:
    stream.started_at, own = started_at, Segment.track_id == Track.id
    first, last = (
        select(end(Segment.start_s)).where(own).scalar_subquery() + started_at.timestamp()
        for end in (func.min, func.max)
    )
    books.session.execute(
        update(Track).filter_by(stream_id=stream.id).values(first_seen=first, last_seen=last)
    )


def time_of(stream: Stream, offset_s: float) -> datetime:
    """Capture time, or for a file with no clock the time at which it was brought."""
    return stream.started_at + timedelta(seconds=offset_s) if stream.started_at else stream.added_at


def _readings(books: Books, content: str, camera: str) -> list[Stream]:
    return list(
        books.session.scalars(select(Stream).filter_by(farm_id=books.farm.id, content=content, camera=camera))
    )

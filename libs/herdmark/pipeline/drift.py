"""Whether a camera knows fewer of its animals than it used to."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import func, select

from herdmark.herd import cameras
from herdmark.herd.farm import Books
from herdmark.pipeline.naming import is_founder
from herdmark.stores.tables import Stream, Track

RECENT, BEFORE = timedelta(days=1), timedelta(days=14)
MIN_TRACKS = 20  # in each of the two


@dataclass(frozen=True)
class Drift:
    """Shares of the clear sightings that were of nobody known."""

    recent: float
    before: float

    @property
    def rise(self) -> float:
        return round(self.recent - self.before, 4)


def drifts(books: Books, day_from: datetime | None = None) -> dict[str, Drift]:
    """Of each camera that has seen enough, by default on its last day.

    A model that slips also founds new identities, so those count as unknown.
    """
    found = {}
    for camera in cameras.cameras(books):
        if end := day_from + RECENT if day_from else camera.last_frame:
            first, middle, last = (time.timestamp() for time in (end - RECENT - BEFORE, end - RECENT, end))
            recent, before = (
                _unknown(books, camera.name, *span) for span in ((middle, last), (first, middle))
            )
            if recent is not None and before is not None:
                found[camera.name] = Drift(recent, before)
    return found


def _unknown(books: Books, camera: str, start: float, end: float) -> float | None:
    unknown = func.sum(Track.clear_frames).filter(Track.animal_id.is_(None) | is_founder())
    tracks, frames, missed = books.session.execute(
        select(func.count(), func.sum(Track.clear_frames), unknown)
        .join(Stream)
        .where(Stream.farm_id == books.farm.id, Stream.camera == camera, Track.clear_frames > 0)
        .where(Track.last_seen > start, Track.last_seen <= end)
    ).one()
    return float((missed or 0) / frames) if tracks >= MIN_TRACKS else None

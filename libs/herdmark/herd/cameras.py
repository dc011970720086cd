"""A farm's cameras, and which of them cannot see the same animal at once."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import cache
from itertools import permutations

from sqlalchemy import Select, delete, select
from sqlalchemy.orm import aliased

from herdmark.errors import HerdmarkError
from herdmark.frames.camera_settings import CameraSettings
from herdmark.herd.farm import Books
from herdmark.stores.tables import Apart, Camera, FrameRow, Stream, Track, now

MAX_CAMERAS = 500
PICTURE_EVERY_S = 10.0
HANDOVER_S = 2.0  # Cameras lag by different amounts, so an animal walking from one to the next is on both.

Elsewhere = aliased(Track)
_ItsStream = aliased(Stream)


def cameras(books: Books) -> list[Camera]:
    return list(books.session.scalars(select(Camera).filter_by(farm_id=books.farm.id).order_by(Camera.name)))


def find(books: Books, name: str) -> Camera | None:
    return books.session.scalar(select(Camera).filter_by(farm_id=books.farm.id, name=name))


def camera_named(books: Books, name: str) -> Camera:
    """A camera is known from its first message."""
    if camera := find(books, name):
        return camera
    if len(cameras(books)) >= MAX_CAMERAS:
        raise HerdmarkError(f"{name}: a farm may have {MAX_CAMERAS} cameras at most")
    return books.add(Camera(farm_id=books.farm.id, name=name))


def note_frame(camera: Camera, time: datetime | None) -> None:
    if time and (camera.last_frame is None or time > camera.last_frame):
        camera.last_frame, camera.lag_s = time, (now() - time).total_seconds()


def show(camera: Camera, stream: Stream, frame: FrameRow, jpeg: Callable[[], bytes], is_first: bool) -> None:
    """Makes a stored frame the camera's latest picture, unless that is about as new."""
    time = (stream.started_at or stream.added_at) + timedelta(seconds=frame.offset_s)
    later_s = (time - camera.picture_at).total_seconds() if camera.picture_at else PICTURE_EVERY_S
    is_misdated = stream.lane and camera.picture_at and camera.picture_at > now() + timedelta(minutes=10)
    if later_s >= PICTURE_EVERY_S or is_misdated or (is_first and (later_s >= 0 or not stream.lane)):
        camera.picture, camera.picture_frame_id, camera.picture_at = jpeg(), frame.id, time


def settings_of(camera: Camera) -> CameraSettings:
    return CameraSettings(**camera.settings)


def adjust(camera: Camera, settings: CameraSettings) -> None:
    """Zones are worked out here, so only a new mask or rate is news to its box."""
    before = settings_of(camera)
    camera.revision += (before.mask, before.fps) != (settings.mask, settings.fps)
    camera.settings = settings.model_dump(mode="json")


def declare(books: Books, names: set[str], apart: bool) -> None:
    """That no two of these cameras overlap, or that they may."""
    if len(names) < 2:
        raise HerdmarkError("name two cameras or more")
    if unknown := names - {camera.name for camera in cameras(books)}:
        raise HerdmarkError(
            f"{min(unknown)}: nothing has come from such a camera; see `herdmark camera list`"
        )
    among = (Apart.farm_id == books.farm.id, Apart.camera.in_(names), Apart.other.in_(names))
    books.session.execute(delete(Apart).where(*among))
    if apart:
        pairs = permutations(sorted(names), 2)
        books.session.add_all(Apart(farm_id=books.farm.id, camera=one, other=other) for one, other in pairs)


def apart_from(books: Books, name: str) -> list[str]:
    others = select(Apart.other).filter_by(farm_id=books.farm.id, camera=name).order_by(Apart.other)
    return list(books.session.scalars(others))


@cache
def at_once() -> Select[Track, Track]:
    """Each Track with those Elsewhere: at the same time, on a camera that does not overlap its own."""
    return (
        select(Track, Elsewhere)
        .join(Stream, Stream.id == Track.stream_id)
        .join(Apart, (Apart.farm_id == Stream.farm_id) & (Apart.camera == Stream.camera))
        .join(_ItsStream, (_ItsStream.farm_id == Apart.farm_id) & (_ItsStream.camera == Apart.other))
        .join(Elsewhere, Elsewhere.stream_id == _ItsStream.id)
        .where(
            _ItsStream.counts,
            Elsewhere.first_seen < Track.last_seen - HANDOVER_S,
            Elsewhere.last_seen > Track.first_seen + HANDOVER_S,
        )
    )

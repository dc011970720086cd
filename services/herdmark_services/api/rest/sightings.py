"""What was seen. Here a sighting is a whole track, since that is what bears a name."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel
from sqlalchemy import func, select

from herdmark.errors import NotFoundError
from herdmark.herd import log
from herdmark.herd.farm import Books
from herdmark.stores.tables import Animal, Segment, Stream, Track
from herdmark_services.api.desk import LARGEST_ID, Id, Viewer
from herdmark_services.api.paging import Page, Paged
from herdmark_services.api.rest.animals import JPEG, picture_of

router = APIRouter(tags=["sightings"])


class SegmentView(BaseModel):
    """A stretch in one behaviour and zone. The box and her size are those of its first frame."""

    time: datetime | None
    offset_s: float
    duration_s: float
    behaviour: str
    zone: str | None
    box: tuple[int, int, int, int]
    length_m: float | None
    width_m: float | None
    height_m: float | None


class SightingView(BaseModel):
    id: int
    animal_id: int | None
    animal: str | None
    provisional: bool
    confidence: float
    camera: str
    source: str
    has_picture: bool
    has_match: bool
    segments: list[SegmentView]


def shown(books: Books, tracks: Sequence[Track]) -> list[SightingView]:
    session, names, ids = books.session, log.names(books), [track.id for track in tracks]
    streams = {
        s.id: s for s in session.scalars(select(Stream).where(Stream.id.in_({t.stream_id for t in tracks})))
    }
    pictured = set(
        session.scalars(select(Track.id).where(Track.id.in_(ids), func.length(Track.portrait) > 0))
    )
    segments = defaultdict(list)
    for row in session.scalars(select(Segment).where(Segment.track_id.in_(ids)).order_by(Segment.id)):
        segments[row.track_id].append(row)
    views = []
    for track in tracks:
        stream, (name, provisional) = streams[track.stream_id], names.get(track.animal_id or 0, (None, False))
        views.append(
            SightingView(
                id=track.id,
                animal_id=track.animal_id,
                animal=name,
                provisional=provisional,
                confidence=round(track.confidence, 3),
                camera=stream.camera,
                source=stream.source,
                has_picture=track.id in pictured,
                has_match=bool(name and track.matched),
                segments=[_segment(row, stream.started_at) for row in segments[track.id]],
            )
        )
    return views


def _segment(row: Segment, origin: datetime | None) -> SegmentView:
    return SegmentView(
        time=origin and origin + timedelta(seconds=row.start_s),
        offset_s=row.start_s,
        duration_s=round(row.end_s - row.start_s, 3),
        box=(row.x1, row.y1, row.x2, row.y2),
        **{name: getattr(row, name) for name in ("behaviour", "zone", "length_m", "width_m", "height_m")},
    )


@router.get("/sightings")
def list_sightings(
    desk: Viewer, cursor: Paged, animal_id: Annotated[int | None, Query(ge=0, le=LARGEST_ID)] = None
) -> Page[SightingView]:
    """The most lately stored come first."""
    counted = select(Track).where(select(Stream.counts).where(Stream.id == Track.stream_id).scalar_subquery())
    with desk.farm.reading() as books:
        whose = (
            {"farm_id": desk.farm.id} if animal_id is None else {"animal_id": books.own(Animal, animal_id).id}
        )
        return cursor.page(books.session, counted.filter_by(**whose), lambda rows: shown(books, rows))


@router.get("/sightings/{sighting_id}")
def get_sighting(desk: Viewer, sighting_id: Id) -> SightingView:
    with desk.farm.reading() as books:
        return shown(books, [books.own(Track, sighting_id)])[0]


@router.get("/sightings/{sighting_id}/picture", **JPEG)
def sighting_picture(desk: Viewer, sighting_id: Id) -> Response:
    with desk.farm.reading() as books:
        if picture := books.own(Track, sighting_id).portrait:
            return Response(picture, media_type="image/jpeg")
    raise NotFoundError("its picture is no longer kept")


@router.get("/sightings/{sighting_id}/match", **JPEG)
def matched_picture(desk: Viewer, sighting_id: Id) -> Response:
    """The reference that won it its name."""
    with desk.farm.reading() as books:
        if (track := books.own(Track, sighting_id)).matched:
            return picture_of(books, track.matched, track.modality)
    raise NotFoundError("it was not named from a reference")

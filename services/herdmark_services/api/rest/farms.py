"""The farms that a key opens, and how each is doing."""

from datetime import datetime, timedelta

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field
from sqlalchemy import func, select

from herdmark.herd import alerts
from herdmark.herd.farm import Farm
from herdmark.stores.tables import Camera, GalleryVersion, Track, now
from herdmark_services.api.desk import Viewer, office_of
from herdmark_services.api.paging import Page, Paged
from herdmark_services.api.rest.cameras import SILENT_AFTER

router = APIRouter(tags=["farms"])
RECENT = 1000  # tracks


class FarmView(BaseModel):
    id: int
    name: str
    time_zone: str
    animals: int = Field(description="With a farm number, and on the farm.")
    cameras: int
    last_frame: datetime | None
    lag_s: float | None = Field(description="From capture to storing, on the slowest camera that is sending.")
    unknown_rate: float | None = Field(description="Of the clear frames in its newest tracks.")
    gallery_versions: dict[str, int]
    models: dict[str, str]


def shown(farm: Farm) -> FarmView:
    with farm.reading() as books:
        seen = books.session.execute(select(Camera.last_frame, Camera.lag_s).filter_by(farm_id=farm.id)).all()
        heard = [(frame, lag_s) for frame, lag_s in seen if frame and lag_s is not None]
        lags = [lag_s for frame, lag_s in heard if frame + timedelta(seconds=lag_s) > now() - SILENT_AFTER]
        recent = (
            select(Track.animal_id, Track.clear_frames).filter_by(farm_id=farm.id).order_by(Track.id.desc())
        )
        newest = recent.limit(RECENT).subquery().c
        frames = func.sum(newest.clear_frames)
        clear, unknown = books.session.execute(
            select(frames, frames.filter(newest.animal_id.is_(None)))
        ).one()
        versions = select(GalleryVersion.modality, GalleryVersion.number).filter_by(
            farm_id=farm.id, current=True
        )
        return FarmView(
            id=farm.id,
            name=books.row.name,
            time_zone=str(books.zone),
            animals=len(alerts.watched(books)),
            cameras=len(seen),
            last_frame=max((frame for frame, _ in seen if frame), default=None),
            lag_s=max(lags, default=None),
            unknown_rate=round((unknown or 0) / clear, 4) if clear else None,
            gallery_versions={row.modality: row.number for row in books.session.execute(versions)},
            models={family: key.partition("/")[2] for family, key in books.row.models.items()},
        )


@router.get("/farms")
def list_farms(request: Request, cursor: Paged) -> Page[FarmView]:
    office = office_of(request)
    with office.stores.reading() as session:
        own = office.farms(request.state.key)
        return cursor.page(
            session, own, lambda rows: [shown(office.opened(row)) for row in rows], newest_first=False
        )


@router.get("/farms/{farm_id}")
def get_farm(desk: Viewer) -> FarmView:
    return shown(desk.farm)

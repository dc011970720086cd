"""Cameras: their health, their latest pictures, and what a person has set for them."""

import io
from datetime import datetime, timedelta
from typing import Literal

import numpy as np
from fastapi import APIRouter, Response
from PIL import Image
from pydantic import BaseModel, Field
from sqlalchemy import select

from herdmark.errors import NotFoundError
from herdmark.frames.camera_settings import CameraSettings
from herdmark.herd import cameras, students
from herdmark.herd.farm import Books
from herdmark.herd.sightings import sightings_in
from herdmark.names import Name
from herdmark.report.drawing import annotated
from herdmark.stores.codecs import pack_jpeg
from herdmark.stores.tables import Camera, FrameRow, Stream, now
from herdmark.vision.cutout import resized
from herdmark_services.api.desk import Id, Manager, Viewer
from herdmark_services.api.paging import Page, Paged, each
from herdmark_services.api.rest.animals import JPEG

router = APIRouter(tags=["cameras"])
SILENT_AFTER = timedelta(minutes=5)


class CameraSetup(BaseModel):
    pen: Name | None = None
    apart_from: list[Name] = Field(
        [], max_length=cameras.MAX_CAMERAS, description="Those that it does not overlap."
    )
    settings: CameraSettings = CameraSettings()


class CameraView(CameraSetup):
    id: int
    name: str
    health: Literal["live", "unreliable", "silent", "uploads"]
    watcher: students.Watcher = Field(
        description="While it is learning, the teacher sees only some of its frames."
    )
    last_frame: datetime | None
    lag_s: float | None
    has_picture: bool
    pending: bool = Field(description="Its box has not yet confirmed the mask and the rate.")


def shown(books: Books, row: Camera) -> CameraView:
    is_silent = row.last_frame and now() - row.last_frame > SILENT_AFTER
    return CameraView(
        id=row.id,
        name=row.name,
        pen=row.pen,
        apart_from=cameras.apart_from(books, row.name),
        settings=cameras.settings_of(row),
        health="uploads"
        if not row.last_frame
        else "silent"
        if is_silent
        else "unreliable"
        if row.doubtful
        else "live",
        watcher=students.watcher(books, row),
        last_frame=row.last_frame,
        lag_s=row.lag_s,
        has_picture=row.picture_frame_id is not None,
        pending=bool(row.last_frame) and row.confirmed < row.revision,
    )


@router.get("/cameras")
def list_cameras(desk: Viewer, cursor: Paged) -> Page[CameraView]:
    with desk.farm.reading() as books:
        own = select(Camera).filter_by(farm_id=desk.farm.id)
        return cursor.page(books.session, own, each(lambda row: shown(books, row)), newest_first=False)


@router.get("/cameras/{camera_id}")
def get_camera(desk: Viewer, camera_id: Id) -> CameraView:
    with desk.farm.reading() as books:
        return shown(books, books.own(Camera, camera_id))


@router.put("/cameras/{camera_id}")
def set_up_camera(desk: Manager, camera_id: Id, setup: CameraSetup) -> CameraView:
    with desk.changing() as (books, audit):
        row = books.own(Camera, camera_id)
        for other in set(cameras.apart_from(books, row.name)) ^ set(setup.apart_from):
            cameras.declare(books, {row.name, other}, apart=other in setup.apart_from)
        row.pen = setup.pen
        cameras.adjust(row, setup.settings)
        audit(f"Camera {row.name} set up: {setup.model_dump_json(exclude_defaults=True):.500}")
        return shown(books, row)


@router.get("/cameras/{camera_id}/picture", **JPEG)
def camera_picture(desk: Viewer, camera_id: Id, names: bool = True) -> Response:
    with desk.farm.reading() as books:
        row = books.own(Camera, camera_id)
        if not (row.picture and row.picture_frame_id and row.width and row.height):
            raise NotFoundError("it has sent no picture yet")
        stream = books.session.get_one(
            Stream, books.session.get_one(FrameRow, row.picture_frame_id).stream_id
        )
        seen = (
            list(sightings_in(books, stream, frame_id=row.picture_frame_id))
            if names and stream.detail == "whole"
            else []
        )
        picture = np.array(Image.open(io.BytesIO(row.picture)).convert("RGB"))
        full_size = resized(picture, row.width, round(row.width * len(picture) / picture.shape[1]))
    return Response(pack_jpeg(annotated(full_size, seen)), media_type="image/jpeg")

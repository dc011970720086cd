"""Work that takes long: it is asked for, and then looked in on."""

import uuid
from datetime import datetime
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import APIRouter, Form, UploadFile
from sqlalchemy import func, select

from herdmark.errors import HerdmarkError
from herdmark.herd.farm import Books
from herdmark.names import Name
from herdmark.pipeline.identify import sources_in
from herdmark.stores.tables import Errand
from herdmark_services.api.desk import Desk, Id, Manager, Viewer
from herdmark_services.api.paging import Page, Paged, View, each
from herdmark_services.api.uploads import on_disk

router = APIRouter(tags=["jobs"])
MOST_WAITING = 20  # of a farm


class JobView(View):
    id: int
    kind: str
    title: str
    state: str
    progress: float
    note: str
    created_at: datetime


def ask_for(desk: Desk, kind: str, title: str, details: dict[str, Any]) -> JobView:
    with desk.changing() as (books, audit):
        _require_room(books)
        audit(f"Asked for: {title}")
        return JobView.model_validate(
            books.add(Errand(farm_id=desk.farm.id, kind=kind, title=title, details=details))
        )


def _require_room(books: Books) -> None:
    waiting = select(func.count(Errand.id)).filter_by(farm_id=books.farm.id, state="waiting")
    if books.session.scalars(waiting).one() >= MOST_WAITING:
        raise HerdmarkError(f"{MOST_WAITING} jobs are waiting already; try again when some are done")


@router.post("/videos", status_code=HTTPStatus.ACCEPTED)
def upload_video(
    desk: Manager,
    file: UploadFile,
    camera: Annotated[Name, Form()] = "default",
    start: Annotated[
        datetime | None, Form(description="When it was filmed. With no zone, the farm's time.")
    ] = None,
) -> JobView:
    """A video or a depth recording, to be identified. It is not kept afterwards."""
    if start and not 1970 < start.year < 2200:
        raise HerdmarkError("the start must lie between 1971 and 2199")
    with desk.farm.reading() as books:
        _require_room(books)
        began = start and start.replace(tzinfo=start.tzinfo or books.zone).isoformat()
    with on_disk([file]) as [path]:
        sources_in([path])
        # A kind of its own, since the same video may be waiting twice and each is deleted when it is done.
        key = desk.farm.objects.put(f"upload-{uuid.uuid4().hex}", path.read_bytes())
    try:
        return ask_for(desk, "video", path.name, {"upload": key, "camera": camera, "start": began})
    except HerdmarkError:
        desk.farm.objects.delete(key)
        raise


@router.get("/jobs")
def list_jobs(desk: Viewer, cursor: Paged) -> Page[JobView]:
    with desk.farm.reading() as books:
        return cursor.page(
            books.session, select(Errand).filter_by(farm_id=desk.farm.id), each(JobView.model_validate)
        )


@router.get("/jobs/{job_id}")
def get_job(desk: Viewer, job_id: Id) -> JobView:
    with desk.farm.reading() as books:
        return JobView.model_validate(books.own(Errand, job_id))

"""What goes in and out as a file: photographs, video, the herd list and exports."""

import base64
import io
from datetime import datetime, timedelta
from typing import Annotated

from fastapi import Form, Request, Response, UploadFile

from herdmark.errors import HerdmarkError
from herdmark.herd import budgets
from herdmark.herd.herd_list import DateOrder
from herdmark.names import Name, clean_name
from herdmark.report.exports import USUAL_DAYS
from herdmark_services.api.console.herd import numbers_in
from herdmark_services.api.console.rendering import Text, onward, page, pages
from herdmark_services.api.desk import Manager, Viewer
from herdmark_services.api.paging import Cursor
from herdmark_services.api.rest import animals, cameras, jobs, photographs
from herdmark_services.api.uploads import name_of

router = pages()
CARRIED = 700_000  # bytes of a herd list that a form can hold between its preview and its import


@router.get("/photographs")
def photographs_page(request: Request, desk: Viewer) -> Response:
    return page(request, "photographs", desk, numbers=numbers_in(desk))


@router.post("/matches")
def look_up(request: Request, desk: Viewer, upload: photographs.Uploaded, animal: Text = "") -> Response:
    if animal.strip():
        found = photographs.verify(desk, clean_name(animal, "an animal"), upload)
        return page(request, "photographs", desk, numbers=numbers_in(desk), verifications=found)
    return page(
        request, "photographs", desk, numbers=numbers_in(desk), matches=photographs.match(desk, upload)
    )


@router.post("/enrolments")
def enrol(request: Request, desk: Manager, upload: photographs.Uploaded, animal: Text = "") -> Response:
    enrolment = photographs.enrol(desk, name := clean_name(animal, "an animal"), upload)
    return page(request, "photographs", desk, numbers=numbers_in(desk), enrolment=enrolment, name=name)


@router.get("/files")
def files_page(request: Request, desk: Viewer) -> Response:
    known = cameras.list_cameras(desk, Cursor(limit=100)).items
    with desk.farm.reading() as books:
        last = budgets.today(books)
    return page(
        request,
        "files",
        desk,
        first=last - timedelta(USUAL_DAYS - 1),
        last=last,
        jobs=jobs.list_jobs(desk, Cursor(limit=10)).items,
        cameras=known,
    )


@router.post("/videos")
def upload_video(
    desk: Manager,
    file: UploadFile,
    camera: Annotated[Name, Form()] = "default",
    start: Annotated[datetime | None, Form()] = None,
) -> Response:
    jobs.upload_video(desk, file, camera, start)
    return onward(desk, "/files")


@router.post("/herd-list")
def herd_list(
    request: Request,
    desk: Manager,
    file: UploadFile | None = None,
    carried: Text = "",
    file_name: Text = "",
    apply: Annotated[bool, Form()] = False,
    dates: Annotated[DateOrder | None, Form()] = None,
) -> Response:
    try:
        file = file or UploadFile(io.BytesIO(base64.urlsafe_b64decode(carried)), filename=file_name)
    except ValueError:
        raise HerdmarkError("choose the file again") from None
    steps = animals.import_herd_list(desk, file, apply, dates)
    file.file.seek(0)
    content = file.file.read(CARRIED + 1)
    carried = base64.urlsafe_b64encode(content).decode() if len(content) <= CARRIED else ""
    return page(
        request,
        "import",
        desk,
        steps=steps,
        applied=apply,
        carried=carried,
        file_name=name_of(file),
        dates=dates,
    )

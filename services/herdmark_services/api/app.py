"""The application, and the one place where a failure becomes an answer."""

from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response, Security
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException

from herdmark.errors import HerdmarkError, NotFoundError, UnavailableError
from herdmark.herd.farm import FarmGoneError
from herdmark.stores.objects import MissingObjectError
from herdmark_services.api.console import cameras as camera_pages
from herdmark_services.api.console import entrance, files, herd, running
from herdmark_services.api.console.rendering import trouble_page
from herdmark_services.api.desk import Office
from herdmark_services.api.guard import API, Guard
from herdmark_services.api.rest import (
    access,
    animals,
    cameras,
    days,
    farms,
    jobs,
    models,
    naming,
    photographs,
    sightings,
)
from herdmark_services.common.service import log


class Failure(BaseModel):
    detail: str


FAILURES: dict[int | str, dict[str, Any]] = {
    status: {"model": Failure} for status in (400, 401, 403, 404, 413, 422, 429, 503)
}


def build_app(office: Office) -> FastAPI:
    app = FastAPI(title="herdmark", version=version("herdmark"), docs_url=None, redoc_url=None)
    app.state.office = office
    # The guard has asked for the key already. This only says so in the document.
    api = APIRouter(
        prefix=f"{API}v1", dependencies=[Security(HTTPBearer(auto_error=False))], responses=FAILURES
    )
    api.include_router(farms.router)
    for part in (animals, naming, sightings, days, cameras, photographs, jobs, models, access):
        api.include_router(part.router, prefix="/farms/{farm_id}")
    app.include_router(api)
    for pages in (entrance, herd, files, camera_pages, running):
        app.include_router(pages.router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(entrance.__file__).with_name("static")))
    for kind in (HerdmarkError, HTTPException, RequestValidationError, ValidationError):
        app.add_exception_handler(kind, _answer)
    app.add_middleware(Guard, office=office)
    return app


def _answer(request: Request, error: Exception) -> Response:
    status, detail = _explained(error)
    if request.scope["path"].startswith(API):
        return JSONResponse({"detail": detail}, status, getattr(error, "headers", None))
    return trouble_page(request, status, detail)


def _explained(error: Exception) -> tuple[int, str]:
    match error:
        case HTTPException():
            return error.status_code, str(error.detail)
        case RequestValidationError() | ValidationError():
            faults = (
                f"{' '.join(map(str, f['loc']))}: {f['msg'].removeprefix('Value error, ')}"
                for f in error.errors()[:5]
            )
            return HTTPStatus.UNPROCESSABLE_ENTITY, "; ".join(faults).encode(errors="replace").decode()
        case UnavailableError() | MissingObjectError():  # Their messages name servers and paths.
            log.warning("a request failed", cause=str(error))
            return (
                HTTPStatus.SERVICE_UNAVAILABLE,
                "a store or a model is away; try again, or tell the operator",
            )
        case NotFoundError() | FarmGoneError():
            return HTTPStatus.NOT_FOUND, str(error)
    return HTTPStatus.UNPROCESSABLE_ENTITY, str(error)

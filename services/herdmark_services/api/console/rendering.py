"""Templates, and what every page and form has."""

import hmac
from datetime import datetime
from http import HTTPStatus
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Depends, Form, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from herdmark.herd import keys, log
from herdmark.report.summary import duration
from herdmark.stores.tables import Change
from herdmark_services.api.desk import Desk
from herdmark_services.api.guard import COOKIE

TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {
    "duration": duration,
    "percent": lambda share: f"{min(share, 0.99):.0%}" if share < 1 else "100%",
}
Text = Annotated[str, Form()]


def form_token(request: Request) -> str:
    """Only a page of this log-in has it, and it does not give the log-in away."""
    return hmac.new(request.cookies.get(COOKIE, "").encode(errors="replace"), b"form", "sha256").hexdigest()


async def require_own_form(request: Request) -> None:
    if request.method == "GET":
        return
    is_foreign = request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none")
    given = str((await request.form()).get("token", "")).encode(errors="replace")
    if (
        is_foreign
        or COOKIE not in request.cookies
        or not hmac.compare_digest(given, form_token(request).encode())
    ):
        raise HTTPException(
            HTTPStatus.FORBIDDEN, "the form was not from this page, or is too old; load it again"
        )


def pages(prefix: str = "/farms/{farm_id}") -> APIRouter:
    return APIRouter(prefix=prefix, dependencies=[Depends(require_own_form)])


def page(
    request: Request, template: str, desk: Desk | None = None, status: int = HTTPStatus.OK, **values: Any
) -> Response:
    key, zone, done = getattr(request.state, "key", None), ZoneInfo("UTC"), None
    if desk:
        with desk.farm.reading() as books:
            zone, number = books.zone, request.query_params.get("done", "")
            if number.isascii() and number.isdecimal() and len(number) < 16:
                done = books.session.scalar(log.shown(books).where(Change.id == int(number)))

    def when(time: datetime | None) -> str:
        return f"{time.astimezone(zone):%a %d %b, %H:%M}" if time else "never"

    farm_id = desk.farm.id if desk else request.path_params.get("farm_id", "")
    common = {
        "farm": desk and desk.farm,
        "here": f"/farms/{farm_id}",
        "api": f"/api/v1/farms/{farm_id}",
        "path": request.scope["path"],
        "query": request.query_params,
        "key": key,
        "may": lambda role: bool(key and keys.allows(key, role)),
        "token": form_token(request),
        "when": when,
        "done": done,
    }
    return HTMLResponse(TEMPLATES.get_template(f"{template}.html").render(common | values), status)


def trouble_page(request: Request, status: int, detail: str) -> Response:
    return page(request, "trouble", status=status, detail=detail)


def onward(desk: Desk, path: str, done: int | None = None) -> Response:
    """After a form. `done` is the change that the next page offers to undo."""
    return RedirectResponse(
        f"/farms/{desk.farm.id}{path}" + f"?done={done}" * bool(done), HTTPStatus.SEE_OTHER
    )

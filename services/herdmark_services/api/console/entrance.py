"""Logging in and out, and the list of farms."""

import secrets
from http import HTTPStatus

from fastapi import HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from herdmark.herd import keys
from herdmark.herd.farm import embedded_farm
from herdmark_services.api.console.rendering import Text, page, pages
from herdmark_services.api.desk import Desk, office_of
from herdmark_services.api.guard import COOKIE
from herdmark_services.api.paging import Cursor, Paged
from herdmark_services.api.rest import farms

router = pages("")


def _with_cookie(request: Request, response: Response, token: str) -> Response:
    seconds, is_secure = int(keys.LOGIN_LASTS.total_seconds()), request.url.scheme == "https"
    response.set_cookie(COOKIE, token, seconds, secure=is_secure, httponly=True, samesite="lax")
    return response


@router.get("/login")
def login_page(request: Request) -> Response:
    """The cookie that it sets opens nothing. It ties the form to this browser."""
    token = request.cookies.setdefault(COOKIE, secrets.token_urlsafe())
    return _with_cookie(request, page(request, "login", refused=False), token)


@router.post("/login")
def log_in(request: Request, key: Text = "") -> Response:
    with office_of(request).stores.reading() as session:
        found = keys.presented(session, key)
    if found is None:
        return page(request, "login", status=HTTPStatus.UNAUTHORIZED, refused=True)
    with office_of(request).stores.writing() as session:
        token = keys.log_in(session, found)
    return _with_cookie(request, RedirectResponse("/", HTTPStatus.SEE_OTHER), token)


@router.post("/logout")
def log_out(request: Request) -> Response:
    with office_of(request).stores.writing() as session:
        keys.log_out(session, request.cookies[COOKIE])
    return RedirectResponse("/login", HTTPStatus.SEE_OTHER)


@router.get("/")
def all_farms(request: Request, cursor: Paged) -> Response:
    if farm_id := request.state.key.farm_id:
        return RedirectResponse(f"/farms/{farm_id}", HTTPStatus.SEE_OTHER)
    listed = farms.list_farms(request, Cursor(cursor.after, 20))
    return page(request, "farms", farms=listed, on_platform=office_of(request).on_platform)


@router.post("/farms")
def add_farm(request: Request, name: Text) -> Response:
    if (office := office_of(request)).on_platform or request.state.key.farm_id:
        raise HTTPException(HTTPStatus.FORBIDDEN, "this needs the key of an operator of embedded farms")
    farm = embedded_farm(office.settings.home, name)
    with Desk(office, request.state.key, farm).changing() as (_, audit):
        audit("Added the farm")
    return RedirectResponse(f"/farms/{farm.id}", HTTPStatus.SEE_OTHER)

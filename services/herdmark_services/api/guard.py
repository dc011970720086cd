"""The door. It asks for a key before a byte of any body is read, and holds each key to its limits."""

from http import HTTPStatus

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from herdmark.errors import UnavailableError
from herdmark.herd import keys
from herdmark.stores.tables import Key
from herdmark_services.api.desk import Office

API, COOKIE = "/api/", "herdmark"
PUBLIC = ("/login", "/openapi.json", "/static/console.css", "/static/console.js", "/static/icon.svg")
USUAL_MB, FILES_MB = 1, 100
WITH_FILES = ("/enrolments", "/matches", "/verifications", "/herd-list")
POLICY = "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, office: Office) -> None:
        self._app, self._office = app, office
        self._rate = RateLimitItemPerMinute(office.settings.api_requests_a_minute)
        self._limiter = FixedWindowRateLimiter(MemoryStorage())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        request = Request(scope)
        refusal = await self._refusal(request)
        answer = self._app if refusal is None else refusal
        return await answer(scope, _limited(request, receive, self._megabytes(request)), send_with_headers)

    async def _refusal(self, request: Request) -> Response | None:
        request.state.key, path = None, request.scope["path"]
        if path in PUBLIC:
            return None
        try:
            request.state.key = key = await run_in_threadpool(self._key_of, request)
        except UnavailableError:
            return JSONResponse({"detail": "the database is away; try again"}, HTTPStatus.SERVICE_UNAVAILABLE)
        if key is None and not path.startswith(API):
            return RedirectResponse("/login", HTTPStatus.SEE_OTHER)
        if key is None:
            detail = "send a key, as `Authorization: Bearer KEY`"
            return JSONResponse({"detail": detail}, HTTPStatus.UNAUTHORIZED, {"WWW-Authenticate": "Bearer"})
        if not self._limiter.hit(self._rate, key.digest):
            detail = f"past the limit of {self._rate.amount} requests a minute"
            return JSONResponse({"detail": detail}, HTTPStatus.TOO_MANY_REQUESTS, {"Retry-After": "60"})
        return None

    def _key_of(self, request: Request) -> Key | None:
        """A browser's log-in may read from the API, for pictures and downloads, but not write to it."""
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        is_api = request.scope["path"].startswith(API)
        with self._office.stores.reading() as session:
            if is_api and scheme.lower() == "bearer":
                return keys.presented(session, secret)
            token = request.cookies.get(COOKIE)
            return (
                keys.logged_in(session, token) if token and (request.method == "GET" or not is_api) else None
            )

    def _megabytes(self, request: Request) -> int:
        path, key = request.scope["path"], request.state.key
        if key and path.endswith("/videos") and keys.allows(key, "manager"):
            return self._office.settings.video_upload_mb
        return FILES_MB if key and path.endswith(WITH_FILES) else USUAL_MB


def _limited(request: Request, receive: Receive, megabytes: int) -> Receive:
    stated, received = request.headers.get("content-length", ""), 0

    def require_within(size: int) -> None:
        if size > megabytes * 10**6:
            raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"past the limit of {megabytes} MB")

    async def limited() -> Message:
        nonlocal received
        if request.method != "GET":
            require_within(int(stated) if stated.isdecimal() else 0)
        message = await receive()
        require_within(received := received + len(message.get("body", b"")))
        return message

    return limited

"""What a deployment that takes HTTP has: the token's check, and a status for each failure."""

import secrets
from abc import ABC, abstractmethod
from http import HTTPStatus
from typing import Any

from ray.exceptions import RayError, RayTaskError
from ray.serve.exceptions import RayServeException
from starlette.requests import Request
from starlette.responses import Response

from herdmark.errors import BadPictureError, HerdmarkError
from herdmark_services.common.perception import (
    BAD_PICTURE,
    MODEL_FAILED,
    unpack,
)
from herdmark_services.common.settings import load_settings
from herdmark_services.serve.binding import listen_only_on_the_nodes_address


class Door(ABC):
    def __init__(self) -> None:
        listen_only_on_the_nodes_address()
        self.settings = load_settings()
        self.settings.require("serve_token")
        self._authorization = f"Bearer {self.settings.serve_token}".encode()

    @abstractmethod
    async def answer(self, path: str, question: Any) -> bytes: ...

    async def __call__(self, request: Request) -> Response:
        if not secrets.compare_digest(request.headers.get("authorization", "").encode(), self._authorization):
            return Response("the token is not HERDMARK_SERVE_TOKEN", HTTPStatus.UNAUTHORIZED)
        question = unpack(await request.body())
        try:
            return Response(await self.answer(request.url.path, question))
        except RayTaskError as error:
            return Response(f"{error.cause}", _status_of(error.cause))
        except (RayError, RayServeException) as error:
            return Response(type(error).__name__, HTTPStatus.SERVICE_UNAVAILABLE)
        except Exception as error:
            return Response(f"{error}", _status_of(error))


def _status_of(cause: BaseException) -> HTTPStatus:
    """Weights or memory that cannot be had are no fault of the picture's, which waits for them."""
    if isinstance(cause, BadPictureError):
        return BAD_PICTURE
    if isinstance(cause, HerdmarkError | RayError) or type(cause).__name__.endswith("MemoryError"):
        return HTTPStatus.SERVICE_UNAVAILABLE
    return MODEL_FAILED

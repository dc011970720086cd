"""The door to the stages: it checks the token, and takes a frame through three and the rest to one."""

import asyncio
import io
import secrets
import time
from dataclasses import replace
from http import HTTPStatus
from typing import Any

from PIL import Image
from ray.exceptions import RayError, RayTaskError
from ray.serve.exceptions import RayServeException
from ray.serve.handle import DeploymentHandle
from starlette.requests import Request
from starlette.responses import Response

from herdmark.errors import BadPictureError, HerdmarkError
from herdmark.vision.detections import Detections
from herdmark.vision.skeleton import joined
from herdmark_services.common.perception import (
    BAD_PICTURE,
    MODEL_FAILED,
    Glance,
    Job,
    Question,
    pack,
    pack_answer,
    unpack,
)
from herdmark_services.common.settings import load_settings
from herdmark_services.serve.binding import listen_only_on_the_nodes_address


class Front:
    def __init__(self, **stages: DeploymentHandle[Any]) -> None:
        listen_only_on_the_nodes_address()
        settings = load_settings()
        settings.require("serve_token")
        self._stages, self._authorization = stages, f"Bearer {settings.serve_token}".encode()

    async def __call__(self, request: Request) -> Response:
        if not secrets.compare_digest(request.headers.get("authorization", "").encode(), self._authorization):
            return Response("the token is not HERDMARK_SERVE_TOKEN", HTTPStatus.UNAUTHORIZED)
        question = unpack(await request.body())
        try:
            if request.url.path.endswith("/close-up"):
                job = Job(*question)
                return Response(
                    pack(await self._stages["close_up"].options(multiplexed_model_id=job.model).remote(job))
                )
            if request.url.path.endswith("/student"):
                glance = Glance.model_validate(question)
                return Response(
                    await self._stages["student"].options(multiplexed_model_id=glance.student).remote(glance)
                )
            if request.url.path.endswith("/depth"):
                return Response(await self._backs(Job(*question)))
            return Response(await self._perceive(Question.model_validate(question)))
        except RayTaskError as error:
            return Response(f"{error.cause}", _status_of(error.cause))
        except (RayError, RayServeException) as error:
            return Response(type(error).__name__, HTTPStatus.SERVICE_UNAVAILABLE)

    async def _backs(self, job: Job) -> bytes:
        began = time.monotonic()
        found = await self._stages["dorsal"].options(multiplexed_model_id=job.model).remote(job)
        step = round(job.input["width"] / Image.open(io.BytesIO(job.input["png"])).width)
        return pack_answer(
            replace(found, boxes=found.boxes * step, model=job.model), {"dorsal": time.monotonic() - began}
        )

    async def _perceive(self, question: Question) -> bytes:
        seconds = {}

        async def ask(stage: str, model: str, given: object) -> Any:
            began = time.monotonic()
            handle = self._stages[stage].options(multiplexed_model_id=model)
            result = await handle.remote(Job(question.prefix, model, given))
            seconds[stage] = time.monotonic() - began
            return result

        found: Detections = await ask("segment", question.segment, question.jpeg)
        postures, embeddings = await asyncio.gather(
            ask("pose", question.posture, found.cutouts), ask("embed", question.embed, found.cutouts)
        )
        found = replace(found, postures=postures, embeddings=embeddings, model=question.embed)
        if question.pose and len(found):
            found = joined(found, await ask("pose", question.pose, question.jpeg))
        scale = question.width / Image.open(io.BytesIO(question.jpeg)).width
        return pack_answer(replace(found, boxes=found.boxes * scale), seconds)


def _status_of(cause: BaseException) -> HTTPStatus:
    """Weights or memory that cannot be had are no fault of the picture's, which waits for them."""
    if isinstance(cause, BadPictureError):
        return BAD_PICTURE
    if isinstance(cause, HerdmarkError | RayError) or type(cause).__name__.endswith("MemoryError"):
        return HTTPStatus.SERVICE_UNAVAILABLE
    return MODEL_FAILED

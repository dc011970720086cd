"""The way to the stages: it takes a frame through three and the rest to one."""

import asyncio
import time
from dataclasses import replace
from typing import Any

from ray.serve.handle import DeploymentHandle

from herdmark.frames.picture import size_of
from herdmark.vision.detections import Detections
from herdmark.vision.skeleton import joined
from herdmark_services.common.perception import (
    Job,
    Question,
    pack,
    pack_answer,
)
from herdmark_services.serve.door import Door


class Front(Door):
    def __init__(self, **stages: DeploymentHandle[Any]) -> None:
        super().__init__()
        self._stages = stages

    async def answer(self, path: str, question: Any) -> bytes:
        if path.endswith("/close-up"):
            job = Job(*question)
            return pack(await self._stages["close_up"].options(multiplexed_model_id=job.model).remote(job))
        if path.endswith("/depth"):
            return await self._backs(Job(*question))
        return await self._perceive(Question.model_validate(question))

    async def _backs(self, job: Job) -> bytes:
        began = time.monotonic()
        found = await self._stages["dorsal"].options(multiplexed_model_id=job.model).remote(job)
        step = round(job.input["width"] / size_of(job.input["png"])[0])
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
        scale = question.width / size_of(question.jpeg)[0]
        return pack_answer(replace(found, boxes=found.boxes * scale), seconds)

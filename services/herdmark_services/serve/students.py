"""The quick path, in one deployment: only a JPEG comes in, and only the cutouts that are needed go out."""

import asyncio
import gc
import time
from functools import lru_cache
from typing import Any

import cv2
from ray import serve

from herdmark.frames.picture import decode_jpeg
from herdmark.stores.bucket import BucketObjects
from herdmark.vision.detections import Detections
from herdmark_services.common.messages import MAX_SIDE
from herdmark_services.common.perception import Glance, pack_answer
from herdmark_services.common.stores import bucket_of
from herdmark_services.serve.door import Door
from herdmark_services.serve.stages import BATCH, MODELS_A_REPLICA

STUDENTS_A_REPLICA = 256
Answer = asyncio.Future[Detections | None]


class Students(Door):
    """Serve would batch only calls for one model id. Here all that wait share a pass through the trunk."""

    def __init__(self) -> None:
        from herdmark.pipeline import watching  # here, so that only replicas pay for torch
        from herdmark.vision.backbone import best_device
        from herdmark.weights.networks import served

        super().__init__()
        cv2.setNumThreads(1)  # Replicas are what use more cores.
        self._watching, self._served, self._bucket = watching, served, bucket_of(self.settings)
        self._prefixes: dict[str, str] = {}
        self._coat = lru_cache(MODELS_A_REPLICA)(self._load)
        gc.freeze()  # Or each full collection would walk all of torch, while pictures wait.
        self._waiting: list[tuple[Any, Answer]] = []
        # On a CPU a batch is no quicker, and only keeps its first picture waiting for its last.
        self._turn, self._batch = asyncio.Lock(), BATCH if best_device().type == "cuda" else 1

    async def answer(self, path: str, question: Any) -> bytes:
        """Nothing, if the student does not know the view."""
        began, glance = time.monotonic(), Glance.model_validate(question)
        self._prefixes |= dict.fromkeys((glance.student, glance.embed), glance.prefix)
        watch = await asyncio.to_thread(self._prepared, await self._student(glance.student), glance)
        self._waiting.append((watch, answer := asyncio.get_running_loop().create_future()))
        async with self._turn:
            while not answer.done():  # Those before it may be of calls that were given up.
                batch = self._waiting[: self._batch]
                del self._waiting[: self._batch]
                await asyncio.shield(self._watch(batch))
        found = await answer
        return b"" if found is None else pack_answer(found, {"student": time.monotonic() - began})

    async def _watch(self, batch: list[tuple[Any, Answer]]) -> None:
        seen = asyncio.to_thread(self._watching.watched, [watch for watch, _ in batch])
        [found] = await asyncio.gather(seen, return_exceptions=True)
        for number, (_, answer) in enumerate(batch):
            if not answer.cancelled():
                answer.set_exception(found) if isinstance(found, BaseException) else answer.set_result(
                    found[number]
                )

    def _prepared(self, student: Any, glance: Glance) -> Any:
        picture, embed = decode_jpeg(glance.jpeg, MAX_SIDE, student.needed), self._coat(glance.embed).embed
        scale = glance.width / picture.shape[1]
        return self._watching.Watch(student, picture, glance.expected, embed, glance.embed, scale)

    @serve.multiplexed(max_num_models_per_replica=STUDENTS_A_REPLICA)  # type: ignore[untyped-decorator]
    async def _student(self, key: str) -> Any:
        return await asyncio.to_thread(self._load, key)

    def _load(self, key: str) -> Any:
        return self._served(BucketObjects(self._bucket, self._prefixes[key]).get(key))

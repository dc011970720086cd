"""The quick path, in one deployment: only a JPEG comes in, and only the cutouts that are needed go out."""

import asyncio
import time
from functools import lru_cache
from typing import Any

from ray import serve

from herdmark.frames.picture import decode_jpeg
from herdmark.stores.bucket import BucketObjects
from herdmark.vision.detections import Detections
from herdmark_services.common.messages import MAX_SIDE
from herdmark_services.common.perception import Glance, pack_answer
from herdmark_services.common.settings import load_settings
from herdmark_services.common.stores import bucket_of
from herdmark_services.serve.binding import listen_only_on_the_nodes_address
from herdmark_services.serve.stages import BATCH, MODELS_A_REPLICA

STUDENTS_A_REPLICA = 256
Answer = asyncio.Future[Detections | None]


class Students:
    """Serve would batch only calls for one model id. Here all that wait share a pass through the trunk."""

    def __init__(self) -> None:
        from herdmark.pipeline import watching  # here, so that only replicas pay for torch
        from herdmark.weights.networks import served

        listen_only_on_the_nodes_address()
        self._watching, self._served, self._bucket = watching, served, bucket_of(load_settings())
        self._prefixes: dict[str, str] = {}
        self._coat = lru_cache(MODELS_A_REPLICA)(self._load)
        self._waiting: list[tuple[Any, Answer]] = []
        self._turn = asyncio.Lock()

    async def __call__(self, glance: Glance) -> bytes:
        """Nothing, if the student does not know the view."""
        began = time.monotonic()
        self._prefixes |= dict.fromkeys((glance.student, glance.embed), glance.prefix)
        watch = await asyncio.to_thread(self._prepared, await self._student(glance.student), glance)
        self._waiting.append((watch, answer := asyncio.get_running_loop().create_future()))
        async with self._turn:
            if batch := self._waiting[:BATCH]:
                del self._waiting[:BATCH]
                await asyncio.shield(self._answer(batch))
        found = await answer
        return b"" if found is None else pack_answer(found, {"student": time.monotonic() - began})

    async def _answer(self, batch: list[tuple[Any, Answer]]) -> None:
        seen = asyncio.to_thread(self._watching.watched, [watch for watch, _ in batch])
        [found] = await asyncio.gather(seen, return_exceptions=True)
        for number, (_, answer) in enumerate(batch):
            if not answer.cancelled():
                answer.set_exception(found) if isinstance(found, BaseException) else answer.set_result(
                    found[number]
                )

    def _prepared(self, student: Any, glance: Glance) -> Any:
        picture, embed = decode_jpeg(glance.jpeg, MAX_SIDE), self._coat(glance.embed).embed
        scale = glance.width / picture.shape[1]
        return self._watching.Watch(student, picture, glance.expected, embed, glance.embed, scale)

    @serve.multiplexed(max_num_models_per_replica=STUDENTS_A_REPLICA)  # type: ignore[untyped-decorator]
    async def _student(self, key: str) -> Any:
        return await asyncio.to_thread(self._load, key)

    def _load(self, key: str) -> Any:
        return self._served(BucketObjects(self._bucket, self._prefixes[key]).get(key))

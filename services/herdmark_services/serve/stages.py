"""A deployment for each stage. It holds no state but the models that it has loaded."""

import asyncio
import os
from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any

from ray import serve

from herdmark.arrays import Picture
from herdmark.frames.depth import Depth, Intrinsics
from herdmark.frames.picture import decode_jpeg
from herdmark.stores.bucket import BucketObjects
from herdmark.weights import default_weights
from herdmark_services.common.messages import MAX_SIDE
from herdmark_services.common.perception import FINDER, TEACHER, Job
from herdmark_services.common.settings import load_settings
from herdmark_services.common.stores import bucket_of
from herdmark_services.serve.binding import listen_only_on_the_nodes_address

MODELS_A_REPLICA = 64
BATCH = 8
NICENESS = 19  # of the teacher, so that students on the same machine are not kept waiting


class Stage:
    """Serve makes each batch of calls for one model id, whichever farms they come from."""

    def __init__(self, gives_way: bool) -> None:
        os.nice(NICENESS * gives_way)
        from herdmark_services.serve import networks  # here, so that only replicas pay for torch

        listen_only_on_the_nodes_address()
        self._networks, self._bucket = networks, bucket_of(load_settings())
        self._prefixes: dict[str, str] = {}

    async def __call__(self, job: Job) -> Any:
        """An input is a JPEG, a depth picture, or a list of animals or close-ups, each with an output."""
        if isinstance(job.input, list):
            return await self._batched(job)
        picture = await asyncio.to_thread(_decoded, job.input)  # here, so that a bad one fails no batch
        return (await self._batched(job._replace(input=[picture])))[0]

    @serve.batch(max_batch_size=BATCH, batch_wait_timeout_s=0.005)
    async def _batched(self, jobs: list[Job]) -> list[Any]:
        self._prefixes[jobs[0].model] = jobs[0].prefix
        model = await self._model(jobs[0].model)
        outputs = await asyncio.to_thread(model, [each for job in jobs for each in job.input])
        bounds = accumulate((len(job.input) for job in jobs), initial=0)
        return [outputs[start:end] for start, end in pairwise(bounds)]

    @serve.multiplexed(max_num_models_per_replica=MODELS_A_REPLICA)  # type: ignore[untyped-decorator]
    async def _model(self, model_id: str) -> Callable[[Any], Any]:
        return await asyncio.to_thread(self._load, model_id)

    def _load(self, model_id: str) -> Callable[[Any], Any]:
        if model_id == TEACHER:
            return self._networks.teacher()
        if model_id == FINDER:
            return self._networks.from_weights(default_weights("finder"))
        return self._networks.from_weights(
            BucketObjects(self._bucket, self._prefixes[model_id]).get(model_id)
        )


def _decoded(given: bytes | dict[str, Any]) -> Picture | Depth:
    if isinstance(given, bytes):
        return decode_jpeg(given, MAX_SIDE)
    return Depth.of_png(given["png"], Intrinsics(**given["lens"]))

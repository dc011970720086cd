"""A gallery version in one Redis hash, so that its pointer and its parts come and go together."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import cast

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.client import Pipeline
from redis.retry import Retry

from herdmark.errors import UnavailableError
from herdmark.modalities import Modality
from herdmark.stores.objects import Objects, is_whole
from herdmark.stores.shelf import Published, Shelf

POINTER = "current"


def open_redis(url: str) -> Redis:
    """It gives up quickly, because the object store can answer in its place."""
    return Redis.from_url(url, socket_connect_timeout=1, socket_timeout=2, retry=Retry(NoBackoff(), 1))


class RedisShelf(Shelf):
    def __init__(self, redis: Redis, prefix: str, objects: Objects, modality: Modality) -> None:
        super().__init__(objects)
        self._redis, self._name = redis, f"herdmark:{prefix}:gallery:{modality}"

    def get(self, key: str) -> bytes:
        with suppress(UnavailableError):
            if (copy := self._field(key)) and is_whole(key, copy):
                return copy
        return super().get(key)

    def current(self) -> Published | None:
        pointer = self._field(POINTER)
        return Published.model_validate_json(pointer) if pointer else None

    def publish(self, version: Published) -> None:
        def switch(pipeline: Pipeline) -> None:
            held = {field.decode() for field in cast(list[bytes], pipeline.hkeys(self._name))}
            wanted = {version.manifest, *version.chunks}
            pipeline.multi()
            for key in wanted - held:
                pipeline.hset(self._name, key, self._objects.get(key))
            for key in held - wanted:
                pipeline.hdel(self._name, key)
            pipeline.hset(self._name, POINTER, version.model_dump_json())

        with _reached():
            self._redis.transaction(switch, self._name)

    def clear(self) -> None:
        with _reached():
            self._redis.delete(self._name)

    def _field(self, field: str) -> bytes | None:
        with _reached():
            return cast(bytes | None, self._redis.hget(self._name, field))


@contextmanager
def _reached() -> Iterator[None]:
    try:
        yield
    except RedisError as error:
        raise UnavailableError(f"Redis: {error}") from None

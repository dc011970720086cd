"""The three stores together, in the embedded form or on servers."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sqlalchemy import Engine
from sqlalchemy.orm import Session

from herdmark.modalities import Modality
from herdmark.stores.bucket import Bucket, BucketObjects
from herdmark.stores.database import alone, open_sqlite
from herdmark.stores.objects import FolderObjects, Objects
from herdmark.stores.redis_shelf import RedisShelf, open_redis
from herdmark.stores.shelf import LocalShelf, Shelf


@dataclass(frozen=True)
class Stores:
    database: Engine
    objects: Callable[[str], Objects]  # by a farm's prefix
    shelf: Callable[[str, Objects, Modality], Shelf]

    def reading(self) -> Session:
        return Session(self.database)

    def alone(self) -> AbstractContextManager[None]:
        return alone(self.database)

    @contextmanager
    def writing(self) -> Iterator[Session]:
        engine = self.database.execution_options(writing=True)
        with Session(engine, expire_on_commit=False) as session, session.begin():
            yield session


def embedded(home: Path) -> Stores:
    home.mkdir(parents=True, exist_ok=True, mode=0o700)
    return Stores(
        open_sqlite(home / "herdmark.db"),
        lambda prefix: FolderObjects(home / "farms" / prefix),
        lambda _, objects, __: LocalShelf(objects),
    )


def on_servers(database: Engine, bucket: Bucket, redis_url: str) -> Stores:
    return Stores(database, partial(BucketObjects, bucket), partial(RedisShelf, open_redis(redis_url)))

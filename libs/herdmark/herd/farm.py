"""A farm's stores, and the transaction in which everything about it changes."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TypeVar, get_args

from sqlalchemy import select
from sqlalchemy.orm import Session

from herdmark.gallery.calibration import Calibration
from herdmark.gallery.manifest import load_chunk
from herdmark.gallery.matching import Gallery
from herdmark.herd.names import clean_name
from herdmark.stores.database import open_database
from herdmark.stores.objects import Objects
from herdmark.stores.tables import FarmRow, Row
from herdmark.weights import Family, calibration_of, default_weights

AnyRow = TypeVar("AnyRow", bound=Row)


class Farm:
    """Created on first use, with its own copy of the default weights."""

    def __init__(self, home: Path, name: str) -> None:
        self.name = clean_name(name, "a farm")
        home.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._engine = open_database(home / "herdmark.db")
        with Session(self._engine.execution_options(writing=True)) as session, session.begin():
            row = session.scalar(select(FarmRow).where(FarmRow.name == self.name))
            prefix = row.prefix if row else uuid.uuid4().hex
            self.objects = Objects(home / "farms" / prefix)
            self.is_new = row is None
            if row is None:
                models = {
                    family: self.objects.put("models", default_weights(family)) for family in get_args(Family)
                }
                row = FarmRow(name=self.name, prefix=prefix, models=models)
                session.add(row)
                session.flush()
            self.id = row.id
            self.models: dict[Family, str] = {family: row.models[family] for family in get_args(Family)}
        self.chunk = lru_cache(maxsize=4096)(partial(load_chunk, self.objects))
        self.cached_gallery: tuple[int, Gallery] | None = None  # with the revision that it was read at

    def weights(self, family: Family) -> bytes:
        return self.objects.get(self.models[family])

    @cached_property
    def calibration(self) -> Calibration:
        return calibration_of(self.weights("coat"))

    @contextmanager
    def reading(self) -> Iterator["Books"]:
        """One consistent view, whoever writes meanwhile."""
        with Session(self._engine) as session:
            yield Books(self, session, session.get_one(FarmRow, self.id))

    @contextmanager
    def writing(self) -> Iterator["Books"]:
        """All of it happens or none, and a farm's writers take turns."""
        engine = self._engine.execution_options(writing=True)
        try:
            with Session(engine, expire_on_commit=False) as session, session.begin():
                yield Books(self, session, session.get_one(FarmRow, self.id, with_for_update=True))
        except BaseException:
            self.cached_gallery = None  # It may hold what was just rolled back.
            raise


@dataclass(frozen=True)
class Books:
    """A farm's records, open in one transaction."""

    farm: Farm
    session: Session
    row: FarmRow

    def add(self, row: AnyRow) -> AnyRow:
        """Stores the row at once, so that it has its id."""
        self.session.add(row)
        self.session.flush()
        return row

    def gallery_changed(self) -> None:
        self.row.revision += 1

"""A farm's stores, and the transaction in which everything about it changes."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TypeVar
from zoneinfo import ZoneInfo

from sqlalchemy import select
from sqlalchemy.orm import Session
from tzlocal import get_localzone

from herdmark.errors import HerdmarkError, NotFoundError
from herdmark.gallery.calibration import Calibration
from herdmark.gallery.held import Held
from herdmark.gallery.manifest import Manifest
from herdmark.modalities import MODALITIES, Modality
from herdmark.names import clean_name
from herdmark.stores.forms import Stores, embedded
from herdmark.stores.shelf import Shelf
from herdmark.stores.tables import FarmRow, Row
from herdmark.weights import FARM_FAMILIES, Family, calibration_of, default_weights

AnyRow = TypeVar("AnyRow", bound=Row)


class FarmGoneError(HerdmarkError):
    pass


class ModelChangedError(HerdmarkError):
    """Embeddings were brought that the farm's present model did not make."""


class Farm:
    def __init__(self, stores: Stores, row: FarmRow) -> None:
        self.stores = stores
        self.id, self.name, self.prefix, self.slug = row.id, row.name, row.prefix, row.slug
        self.zone = ZoneInfo(row.time_zone) if row.time_zone else None  # or else this machine's
        self.models: dict[str, str] = dict(row.models)  # as last seen. Books have the truth.
        self.objects = stores.objects(row.prefix)
        self.shelves: dict[str, Shelf] = {
            modality: stores.shelf(row.prefix, self.objects, modality) for modality in MODALITIES
        }
        self.manifest = lru_cache(maxsize=8)(lambda modality, key: Manifest.load(self.shelves[modality], key))
        self.calibration_of = lru_cache(maxsize=4)(lambda key: calibration_of(self.objects.get(key)))
        self.held: dict[Modality, Held] = {}

    def weights(self, family: Family) -> bytes:
        return self.objects.get(self.models[family]) if family in self.models else default_weights(family)

    def adopt(self, modality: Modality) -> str:
        """The key of its model. On first use it takes its own copy of the default."""
        if modality not in self.models:
            key = self.objects.put("models", default_weights(modality))
            with self.writing() as books:
                books.row.models = {modality: key} | books.row.models
        return self.models[modality]

    @contextmanager
    def reading(self) -> Iterator["Books"]:
        """One consistent view, whoever writes meanwhile."""
        with self.stores.reading() as session:
            yield self._books(session, session.get(FarmRow, self.id))

    @contextmanager
    def writing(self) -> Iterator["Books"]:
        """All of it happens or none, and a farm's writers take turns."""
        changed = False
        try:
            with self.stores.writing() as session:
                # A lock that leaves the key alone, so that rows may still be made to point at the farm.
                books = self._books(
                    session, session.get(FarmRow, self.id, with_for_update={"key_share": True})
                )
                self._note_models(books.row.models)
                revision = books.row.revision
                try:
                    yield books
                finally:
                    changed = vars(books.row).get("revision") != revision
                models = books.row.models
        except BaseException:
            if changed:
                self.held.clear()  # It may hold what was just rolled back.
            raise
        self._note_models(models)
        for action in books.after_commit:
            action(self)

    def _note_models(self, models: dict[str, str]) -> None:
        """In place, and never without a coat model, because stages are looking at it."""
        self.models.update(models)
        for family in self.models.keys() - models.keys():
            del self.models[family]

    def _books(self, session: Session, row: FarmRow | None) -> "Books":
        if row is None or row.prefix != self.prefix or row.state in ("moved", "removed"):
            raise FarmGoneError(f"{self.name}: the farm was removed or moved while this ran")
        return Books(self, session, row)


@dataclass(frozen=True)
class Books:
    """A farm's records, open in one transaction."""

    farm: Farm
    session: Session
    row: FarmRow
    after_commit: set[Callable[[Farm], None]] = field(default_factory=set)

    @property
    def model(self) -> str:
        """The key of the coat model, which is the one that video cameras use."""
        return self.model_for("coat")

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.row.time_zone) if self.row.time_zone else get_localzone()

    def model_for(self, modality: Modality) -> str:
        """It made every embedding that may be compared."""
        return str(self.row.models[modality])

    def calibration_for(self, modality: Modality) -> Calibration:
        return self.farm.calibration_of(self.model_for(modality))

    def require_model(self, key: str | None, modality: Modality = "coat") -> None:
        if key != self.model_for(modality):
            raise ModelChangedError(
                f"{self.farm.name}: its {modality} model was changed while this ran; run it again"
            )

    def add(self, row: AnyRow) -> AnyRow:
        """Stores the row at once, so that it has its id."""
        self.session.add(row)
        self.session.flush()
        return row

    def own(self, kind: type[AnyRow], number: int) -> AnyRow:
        """Another farm's row is not told from one that does not exist."""
        row = self.session.get(kind, number)
        if row is None or getattr(row, "farm_id", None) != self.farm.id:
            raise NotFoundError(f"{self.farm.name} has no {kind.__name__.lower()} {number}")
        return row

    def gallery_changed(self) -> None:
        self.row.revision += 1


def find_farm(session: Session, name: str) -> FarmRow | None:
    """By its name, or failing that by its id on the platform."""
    name = clean_name(name, "a farm")
    named = session.scalar(select(FarmRow).filter_by(name=name))
    return named or session.scalar(select(FarmRow).where(FarmRow.slug == name, FarmRow.state != "removed"))


def found_farm(stores: Stores, session: Session, name: str) -> FarmRow:
    """A new farm, with its own copy of the default weights."""
    prefix = uuid.uuid4().hex
    objects = stores.objects(prefix)
    models = {family: objects.put("models", default_weights(family)) for family in FARM_FAMILIES}
    row = FarmRow(name=clean_name(name, "a farm"), prefix=prefix, models=models)
    session.add(row)
    session.flush()
    return row


def embedded_farm(home: Path, name: str) -> Farm:
    """Created on first use."""
    name, stores = clean_name(name, "a farm"), embedded(home)
    with stores.writing() as session:
        return Farm(stores, find_farm(session, name) or found_farm(stores, session, name))

"""What a request has to work with: its key, and the one farm that it is about."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Annotated

from fastapi import Depends, HTTPException, Path, Request
from sqlalchemy import Select, select

from herdmark.errors import NotFoundError
from herdmark.herd import keys
from herdmark.herd.farm import Books, Farm
from herdmark.stores.forms import Stores
from herdmark.stores.tables import FarmRow, Key
from herdmark_services.common.settings import Settings

LARGEST_ID = 2**53
Id = Annotated[int, Path(ge=0, le=LARGEST_ID)]


@dataclass
class Office:
    """One for the process. Farms are kept, with the galleries that they have loaded."""

    settings: Settings
    stores: Stores
    on_platform: bool
    _farms: dict[str, Farm] = field(default_factory=dict)

    def farms(self, key: Key | None = None) -> Select[FarmRow]:
        """That the key opens."""
        every = select(FarmRow).filter_by(state="open")
        return every.filter_by(id=key.farm_id) if key and key.farm_id else every

    def opened(self, row: FarmRow) -> Farm:
        if row.prefix not in self._farms:
            self._farms[row.prefix] = Farm(self.stores, row)
        return self._farms[row.prefix]


@dataclass(frozen=True)
class Desk:
    office: Office
    key: Key
    farm: Farm

    @contextmanager
    def changing(self) -> Iterator[tuple[Books, Callable[[str], None]]]:
        """With a way to say what was done, which is kept only if the change is."""
        with self.farm.writing() as books:
            yield books, lambda what: keys.audit(books, f"{self.key.name} (key {self.key.id})", what)

    def require(self, role: keys.Role) -> None:
        if not keys.allows(self.key, role):
            raise HTTPException(HTTPStatus.FORBIDDEN, f"this needs a key with the role {role}")


def office_of(request: Request) -> Office:
    office: Office = request.app.state.office
    return office


def desk_for(role: keys.Role) -> Callable[[Request, int], Desk]:
    def desk(request: Request, farm_id: Id) -> Desk:
        office, key = office_of(request), request.state.key
        with office.stores.reading() as session:
            row = session.scalar(office.farms(key).where(FarmRow.id == farm_id))
        if row is None:
            raise NotFoundError(f"there is no farm {farm_id}")
        (found := Desk(office, key, office.opened(row))).require(role)
        return found

    return desk


Viewer = Annotated[Desk, Depends(desk_for("viewer"))]
Manager = Annotated[Desk, Depends(desk_for("manager"))]
Operator = Annotated[Desk, Depends(desk_for("operator"))]

"""The herd."""

from collections.abc import Sequence
from datetime import date, datetime
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Response, UploadFile
from pydantic import BaseModel
from sqlalchemy import or_, select

from herdmark.errors import NotFoundError
from herdmark.herd import log, roster
from herdmark.herd.farm import Books
from herdmark.herd.herd_list import DateOrder, read_herd_list
from herdmark.herd.importing import Step, import_list
from herdmark.modalities import Modality
from herdmark.names import Name
from herdmark.pipeline.looks import portrait
from herdmark.stores.codecs import unpack_cutout
from herdmark.stores.tables import Animal, Label, Reference
from herdmark_services.api.desk import Id, Manager, Viewer
from herdmark_services.api.paging import Page, Paged, View, each
from herdmark_services.api.uploads import on_disk

router = APIRouter(tags=["animals"])
JPEG: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": {"image/jpeg": {}}}}}


class AnimalView(BaseModel):
    id: int
    name: str
    provisional: bool
    status: roster.Status
    eid: str | None
    national_tag: str | None
    born: date | None
    pen: str | None
    last_seen: datetime | None


class Arrival(roster.Particulars):
    name: Name


class Amendment(roster.Particulars):
    away: bool | None = None


class ReferenceView(View):
    id: int
    modality: Modality
    origin: str
    behaviour: str
    side: str | None
    orientation: float | None

    @property
    def view(self) -> str:
        """In words."""
        if self.modality != "coat" or self.behaviour == "unknown":
            return "back" if self.modality == "dorsal" else self.modality
        ways = ("right", "away", "left", "toward the camera")
        facing = "" if self.orientation is None else f", facing {ways[round(self.orientation / 90) % 4]}"
        return self.behaviour + facing * (self.behaviour == "standing")


def shown(books: Books, rows: Sequence[Animal]) -> list[AnimalView]:
    names = log.names(books)
    if merged := [row for row in rows if row.id not in names]:
        raise NotFoundError(f"animal {merged[0].id} was merged into another, or her arrival was undone")
    return [
        AnimalView(
            name=names[row.id][0],
            provisional=names[row.id][1],
            status=roster.status_of(row),
            **{field: getattr(row, field) for field in ("id", "last_seen", *roster.Particulars.model_fields)},
        )
        for row in rows
    ]


def picture_of(books: Books, cutout: str, modality: Modality) -> Response:
    return Response(
        portrait(unpack_cutout(books.farm.objects.get(cutout)), modality, 384), media_type="image/jpeg"
    )


@router.get("/animals")
def list_animals(
    desk: Viewer,
    cursor: Paged,
    search: Annotated[Name | None, Query(description="A number, a tag or a pen.")] = None,
    left: Annotated[bool, Query(description="Those who have left, and not the herd.")] = False,
) -> Page[AnimalView]:
    labelled = select(Label.id).where(Label.animal_id == Animal.id, Label.until.is_(None))
    query = select(Animal).filter_by(farm_id=desk.farm.id)
    query = query.where(Animal.left_as.is_not(None) if left else labelled.exists())
    if search:
        described = (Animal.left_as, Animal.eid, Animal.national_tag, Animal.pen)
        query = query.where(
            or_(labelled.where(Label.name == search).exists(), *(c == search for c in described))
        )
    with desk.farm.reading() as books:
        return cursor.page(books.session, query, lambda rows: shown(books, rows), newest_first=False)


@router.post("/animals", status_code=HTTPStatus.CREATED)
def add_animal(desk: Manager, arrival: Arrival) -> AnimalView:
    with desk.changing() as (books, audit):
        label, change = roster.arrive(books, arrival.name)
        roster.describe(books, animal := books.own(Animal, label.animal_id), arrival)
        audit(change.summary)
        return shown(books, [animal])[0]


@router.get("/animals/{animal_id}")
def get_animal(desk: Viewer, animal_id: Id) -> AnimalView:
    with desk.farm.reading() as books:
        return shown(books, [books.own(Animal, animal_id)])[0]


@router.patch("/animals/{animal_id}")
def amend_animal(desk: Manager, animal_id: Id, amendment: Amendment) -> AnimalView:
    """What is left out stays as it is."""
    with desk.changing() as (books, audit):
        name, animal = roster.label_of(books, animal_id).name, books.own(Animal, animal_id)
        roster.describe(books, animal, amendment)
        roster.set_away(books, animal, animal.away if amendment.away is None else amendment.away)
        audit(f"{name} amended: {amendment.model_dump_json(exclude_unset=True)}")
        return shown(books, [animal])[0]


@router.get("/animals/{animal_id}/references")
def list_references(desk: Viewer, animal_id: Id, cursor: Paged) -> Page[ReferenceView]:
    with desk.farm.reading() as books:
        hers = select(Reference).filter_by(animal_id=books.own(Animal, animal_id).id, active=True)
        return cursor.page(books.session, hers, each(ReferenceView.model_validate))


@router.get("/references/{reference_id}/picture", **JPEG)
def reference_picture(desk: Viewer, reference_id: Id) -> Response:
    with desk.farm.reading() as books:
        row = books.own(Reference, reference_id)
        return picture_of(books, row.cutout, row.modality)


@router.post("/herd-list")
def import_herd_list(
    desk: Manager,
    file: UploadFile,
    apply: Annotated[bool, Form(description="Otherwise it only says what it would do.")] = False,
    dates: Annotated[DateOrder | None, Form()] = None,
) -> list[Step]:
    with on_disk([file]) as [path]:
        listed = read_herd_list(path, dates)
    with desk.changing() as (books, audit):
        steps = import_list(books, path.name, listed, apply)
        if apply and steps:
            audit(f"{path.name} imported, with changes to {len(steps)} animals")
    return steps

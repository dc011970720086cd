"""Gallery versions, models and the monthly job."""

from datetime import datetime
from http import HTTPStatus
from typing import Literal

from fastapi import APIRouter
from fastapi.responses import HTMLResponse
from pydantic import BaseModel
from sqlalchemy import select

from herdmark.errors import NotFoundError
from herdmark.herd import registry
from herdmark.modalities import Modality
from herdmark.pipeline import corrections
from herdmark.stores.tables import GalleryVersion, Model, Turn
from herdmark_services.api.desk import Id, Operator, Viewer
from herdmark_services.api.paging import Page, Paged, View, each
from herdmark_services.api.rest.jobs import JobView, ask_for

router = APIRouter(tags=["models"])
REPORT_POLICY = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class GalleryView(View):
    id: int
    modality: Modality
    number: int
    current: bool
    animals: int
    references: int
    reason: str
    created_at: datetime


class ModelView(BaseModel):
    id: int
    number: int
    family: str
    state: str
    data: str
    created_at: datetime


class TurnView(BaseModel):
    id: int
    modality: str
    month: str
    state: str
    note: str
    has_report: bool


class Rollback(BaseModel):
    family: Literal[Modality, "segment", "pose"]


@router.get("/galleries")
def list_galleries(desk: Viewer, cursor: Paged) -> Page[GalleryView]:
    with desk.farm.reading() as books:
        own = select(GalleryVersion).filter_by(farm_id=desk.farm.id)
        return cursor.page(books.session, own, each(GalleryView.model_validate))


@router.post("/galleries/{gallery_id}/restore")
def restore_gallery(desk: Operator, gallery_id: Id) -> GalleryView:
    with desk.changing() as (books, audit):
        asked = GalleryView.model_validate(books.own(GalleryVersion, gallery_id))
        audit(f"The {asked.modality} gallery rolled back to version {asked.number}")
        return GalleryView.model_validate(corrections.roll_back(books, asked.number, asked.modality))


@router.get("/models")
def list_models(desk: Viewer, cursor: Paged) -> Page[ModelView]:
    with desk.farm.reading() as books:

        def shown(row: Model) -> ModelView:
            fields = {name: getattr(row, name) for name in ModelView.model_fields.keys() - {"state"}}
            return ModelView(state=registry.state_of(books, row), **fields)

        return cursor.page(books.session, select(Model).filter_by(farm_id=desk.farm.id), each(shown))


@router.post("/models/{model_id}/promote", status_code=HTTPStatus.ACCEPTED)
def promote_model(desk: Operator, model_id: Id) -> JobView:
    """It goes through the gate again."""
    with desk.farm.reading() as books:
        number = books.own(Model, model_id).number
    return ask_for(desk, "promote", f"Promote model {number}", {"number": number})


@router.post("/model-rollbacks", status_code=HTTPStatus.ACCEPTED)
def roll_back_model(desk: Operator, rollback: Rollback) -> JobView:
    with desk.farm.reading() as books:
        live = books.row.models.get(rollback.family)
    return ask_for(
        desk, "rollback", f"Roll back the {rollback.family} model", {"family": rollback.family, "live": live}
    )


@router.get("/monthly")
def list_turns(desk: Viewer, cursor: Paged) -> Page[TurnView]:
    def shown(row: Turn) -> TurnView:
        fields = {name: getattr(row, name) for name in TurnView.model_fields.keys() - {"has_report"}}
        return TurnView(has_report=bool(row.report), **fields)

    with desk.farm.reading() as books:
        return cursor.page(books.session, select(Turn).filter_by(farm_id=desk.farm.id), each(shown))


@router.get("/monthly/{turn_id}/report", response_class=HTMLResponse)
def monthly_report(desk: Viewer, turn_id: Id) -> HTMLResponse:
    with desk.farm.reading() as books:
        if key := books.own(Turn, turn_id).report:
            return HTMLResponse(
                desk.farm.objects.get(key), headers={"Content-Security-Policy": REPORT_POLICY}
            )
    raise NotFoundError("it has no report")

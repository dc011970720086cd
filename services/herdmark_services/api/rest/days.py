"""Time budgets, alerts and exports."""

import shutil
import tempfile
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import FileResponse
from pydantic import BaseModel
from sqlalchemy import select
from starlette.background import BackgroundTask

from herdmark.errors import HerdmarkError
from herdmark.herd import alerts, budgets, log
from herdmark.herd.budgets import Budget
from herdmark.herd.farm import Books
from herdmark.herd.habits import Habit
from herdmark.report import exports
from herdmark.stores.tables import Alert, Animal, Label, now
from herdmark_services.api.desk import Id, Viewer
from herdmark_services.api.paging import Page, Paged, each

router = APIRouter(tags=["days"])
Day = Annotated[date | None, Query(ge=budgets.EARLIEST, le=budgets.LATEST)]
USUAL_DAYS, MOST_DAYS = 14, 92


class AlertView(BaseModel):
    id: int
    animal_id: int
    animal: str | None
    kind: str
    reason: str
    raised_at: datetime
    cleared_at: datetime | None


class HabitView(BaseModel):
    enough_seen: bool
    lying_change_h: float | None


def _span(books: Books, first: date | None, last: date | None, usual: int = USUAL_DAYS) -> tuple[date, date]:
    last = last or budgets.today(books)
    first = first or last - timedelta(usual - 1)
    if not 0 <= (last - first).days < MOST_DAYS:
        raise HerdmarkError(f"ask for 1 to {MOST_DAYS} days, from `first` to `last`")
    return first, last


@router.get("/time-budgets")
def list_budgets(desk: Viewer, cursor: Paged, day: Day = None) -> Page[Budget]:
    """Of each animal in the herd, for one local day: by default, yesterday."""
    herd = select(Animal).join(Label).where(Animal.farm_id == desk.farm.id, Label.until.is_(None))
    with desk.farm.reading() as books:
        asked = day or budgets.today(books) - timedelta(1)

        def added_up(rows: Sequence[Animal]) -> list[Budget]:
            return [budget for row in rows for budget in budgets.budgets_of(books, row.id, asked, asked)]

        return cursor.page(books.session, herd, added_up, newest_first=False)


@router.get("/animals/{animal_id}/time-budgets")
def animal_budgets(desk: Viewer, animal_id: Id, first: Day = None, last: Day = None) -> list[Budget]:
    with desk.farm.reading() as books:
        return budgets.budgets_of(books, books.own(Animal, animal_id).id, *_span(books, first, last))


@router.get("/animals/{animal_id}/habit")
def animal_habit(desk: Viewer, animal_id: Id) -> HabitView:
    """Her last 24 hours, against her two weeks before."""
    with desk.farm.reading() as books:
        change = Habit.of(alerts.last_days(books, books.own(Animal, animal_id).id, now())).change_h()
    return HabitView(enough_seen=bool(change), lying_change_h=round(change[0], 2) if change else None)


@router.get("/alerts")
def list_alerts(
    desk: Viewer, cursor: Paged, cleared: Annotated[bool, Query(description="Past ones too.")] = False
) -> Page[AlertView]:
    with desk.farm.reading() as books:
        names = log.names(books)

        def shown(row: Alert) -> AlertView:
            fields = {name: getattr(row, name) for name in AlertView.model_fields.keys() - {"animal"}}
            return AlertView(animal=names.get(row.animal_id, [None])[0], **fields)

        own = select(Alert).filter_by(farm_id=desk.farm.id)
        still = own.where(Alert.cleared_at.is_(None), Alert.animal_id.in_(alerts.watched(books)))
        return cursor.page(books.session, own if cleared else still, each(shown))


@router.get("/exports/{form}", response_class=FileResponse)
def export(desk: Viewer, form: exports.Form, first: Day = None, last: Day = None) -> FileResponse:
    """Time budgets; or, for a manager, the `archive` of all that the farm has."""
    if form == "archive":
        desk.require("manager")
        with desk.changing() as (_, audit):
            audit("The archive exported")
    folder = Path(tempfile.mkdtemp(prefix="herdmark-"))
    try:
        with desk.farm.reading() as books:
            span = _span(books, first, last, exports.USUAL_DAYS)
            exports.write(books, form, path := folder / exports.FILE_NAMES[form], *span)
    except BaseException:
        shutil.rmtree(folder)
        raise
    return FileResponse(path, filename=path.name, background=BackgroundTask(shutil.rmtree, folder))

"""Lists come a page at a time. The cursor is an id, so a page costs the same however deep it lies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, Query
from pydantic import BaseModel, ConfigDict
from sqlalchemy import Select
from sqlalchemy.orm import Session

from herdmark.stores.tables import Row
from herdmark_services.api.desk import LARGEST_ID

Item = TypeVar("Item")
AnyRow = TypeVar("AnyRow", bound=Row)


class View(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: int | None = None  # for `after`, if there are more


@dataclass(frozen=True)
class Cursor:
    after: Annotated[int | None, Query(ge=0, le=LARGEST_ID, description="The last page's `next`.")] = None
    limit: Annotated[int, Query(ge=1, le=500)] = 50

    def page(
        self,
        session: Session,
        query: Select[AnyRow],
        shown: Callable[[Sequence[AnyRow]], Sequence[Item]],
        newest_first: bool = True,
    ) -> Page[Item]:
        number = query.column_descriptions[0]["entity"].id
        if self.after is not None:
            query = query.where(number < self.after if newest_first else number > self.after)
        query = query.order_by(None).order_by(number.desc() if newest_first else number)
        rows = session.scalars(query.limit(self.limit + 1)).all()
        following = rows[self.limit - 1].id if len(rows) > self.limit else None
        return Page(items=list(shown(rows[: self.limit])), next=following)


def each(view: Callable[[AnyRow], Item]) -> Callable[[Sequence[AnyRow]], list[Item]]:
    return lambda rows: [view(row) for row in rows]


Paged = Annotated[Cursor, Depends()]

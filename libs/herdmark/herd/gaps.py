"""Time in which a camera's pictures did not arrive or were not looked at, and why."""

from datetime import datetime
from typing import Literal

from sqlalchemy import select

from herdmark.herd.farm import Books
from herdmark.stores.tables import Gap

Cause = Literal["off", "silent", "frozen", "thinned", "expired", "overload", "orphaned", "unreliable"]


def note(
    books: Books,
    key: str,
    camera: str | None,
    cause: Cause,
    start: datetime | None,
    end: datetime | None,
    frames: int,
) -> Gap:
    """A gap that is told of again under its key is widened, and not counted twice."""
    end = max(start, end) if start and end else end  # A box's clock may have been behind.
    gap = books.session.scalar(select(Gap).filter_by(farm_id=books.farm.id, key=key))
    if gap is None:
        row = Gap(
            farm_id=books.farm.id, key=key, camera=camera, cause=cause, start=start, end=end, frames=frames
        )
        return books.add(row)
    gap.end, gap.frames = max(filter(None, (end, gap.end)), default=None), max(frames, gap.frames)
    return gap


def newest(books: Books, prefix: str) -> str:
    """The key of the last gap whose key begins so, or an empty one."""
    keys = select(Gap.key).where(Gap.farm_id == books.farm.id, Gap.key.startswith(prefix))
    return books.session.scalar(keys.order_by(Gap.id.desc()).limit(1)) or ""


def fill(books: Books, key: str) -> float:
    """Forgets a gap that proves to have been seen. Returns its seconds, or 0 if there is none."""
    gap = books.session.scalar(select(Gap).filter_by(farm_id=books.farm.id, key=key))
    if not (gap and gap.start and gap.end):
        return 0.0
    books.session.delete(gap)
    return (gap.end - gap.start).total_seconds()


def gaps(books: Books) -> list[Gap]:
    own = select(Gap).filter_by(farm_id=books.farm.id)
    return list(books.session.scalars(own.order_by(Gap.start.nulls_first(), Gap.id)))

"""A farm's turns in the monthly job, and when it needs another."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from sqlalchemy import func, select

from herdmark.herd import adaptations
from herdmark.herd.farm import Books
from herdmark.stores.tables import Crop, Turn, now

State = Literal["begun", "waiting", "promoted", "refused", "held", "withdrawn", "skipped", "failed"]
OPEN, JUDGED = ("begun", "waiting"), ("promoted", "refused", "held")
BORROWING_CROPS = 200  # enough to choose a set of norms, and for the gate
RETRY_AFTER = timedelta(days=1)


@dataclass(frozen=True)
class Rules:
    min_crops: int  # new ones, for a farm to be adapted
    soak: timedelta  # that a shared model spends on its first farms


def this_month() -> str:
    return f"{now():%Y-%m}"


def turns(books: Books) -> list[Turn]:
    return list(books.session.scalars(select(Turn).filter_by(farm_id=books.farm.id).order_by(Turn.id)))


def new_crops(books: Books) -> int:
    trained = [turn.begun_at for turn in turns(books) if turn.state in JUDGED and not turn.borrows]
    count = select(func.count(Crop.id)).filter_by(farm_id=books.farm.id)
    return books.session.scalar(count.where(Crop.stored_at > trained[-1]) if trained else count) or 0


def need_of(books: Books, rules: Rules) -> Literal["adapt", "borrow", "crops"] | None:
    """To borrow is to take the shared model as it is, until there are crops enough to join it."""
    if books.model in {model.weights for model in adaptations.unconsented(books)}:
        return "adapt"
    judged = [turn for turn in turns(books) if turn.month == this_month() and turn.state in JUDGED]
    if any(not turn.borrows for turn in judged):
        return None
    if (crops := new_crops(books)) >= rules.min_crops:
        return "adapt"
    if judged:
        return None
    shared = books.row.shares and crops >= BORROWING_CROPS and adaptations.newest_shared(books.session)
    return "borrow" if shared and books.row.prefix not in shared.contributors else "crops"


def is_due(books: Books, rules: Rules) -> bool:
    last = next(reversed(turns(books)), None)
    if last and last.state == "failed" and now() < last.changed_at + RETRY_AFTER:
        return False
    if last and last.state == "waiting":
        withdrawn = {model.number for model in adaptations.unconsented(books)}
        return last.model in withdrawn or now() > last.changed_at + rules.soak
    unfinished = last and last.state == "begun"
    return bool(unfinished or adaptations.unconsented(books) or need_of(books, rules) in ("adapt", "borrow"))

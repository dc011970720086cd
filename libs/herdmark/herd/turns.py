"""A farm's turns in the monthly job, and when it needs another."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from sqlalchemy import func, select

from herdmark.herd import adaptations, confirmed
from herdmark.herd.farm import Books
from herdmark.modalities import CLOSE_UPS, CloseUp, Modality
from herdmark.stores.tables import Assignment, Change, Crop, Reference, Turn, now

State = Literal["begun", "waiting", "promoted", "refused", "held", "withdrawn", "skipped", "failed"]
OPEN, JUDGED = ("begun", "waiting"), ("promoted", "refused", "held")
BORROWING_CROPS = 200  # enough to choose a set of norms, and for the gate
MONTHLY: tuple[Literal["coat"] | CloseUp, ...] = ("coat", *CLOSE_UPS)
CLOSE_UP_ANIMALS, CLOSE_UPS_EACH = 8, 3  # enough to train on some, and to gate on the others
RETRY_AFTER = timedelta(days=1)


@dataclass(frozen=True)
class Rules:
    min_crops: int  # new ones, for a farm to be adapted
    soak: timedelta  # that a shared model spends on its first farms
    min_close_ups: int = 100  # new ones, for its face or muzzle model to be trained


def this_month() -> str:
    return f"{now():%Y-%m}"


def turns(books: Books, modality: Modality = "coat") -> list[Turn]:
    own = select(Turn).filter_by(farm_id=books.farm.id, modality=modality)
    return list(books.session.scalars(own.order_by(Turn.id)))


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


def new_close_ups(books: Books, modality: CloseUp) -> int:
    """None count once it has had its turn this month, or while too few animals have them."""
    judged = [turn for turn in turns(books, modality) if turn.state in JUDGED]
    herd = confirmed.references(books, modality).values()
    if (judged and judged[-1].month == this_month()) or sum(
        len(own) >= CLOSE_UPS_EACH for own in herd
    ) < CLOSE_UP_ANIMALS:
        return 0
    given = (
        select(func.count(Reference.id.distinct()))
        .join(Assignment)
        .join(Change)
        .where(Change.kind == "enrol")
    )
    given = given.where(
        Reference.farm_id == books.farm.id, Reference.modality == modality, confirmed.is_confirmed(Reference)
    )
    return books.session.scalar(given.where(Change.at > judged[-1].begun_at) if judged else given) or 0


def is_due(books: Books, rules: Rules) -> bool:
    return any(_is_due(books, rules, modality) for modality in MONTHLY if modality in books.row.models)


def _is_due(books: Books, rules: Rules, modality: Literal["coat"] | CloseUp) -> bool:
    last = next(reversed(turns(books, modality)), None)
    if last and last.state == "failed" and now() < last.changed_at + RETRY_AFTER:
        return False
    if modality != "coat":
        return bool(last and last.state == "begun") or new_close_ups(books, modality) >= rules.min_close_ups
    if last and last.state == "waiting":
        withdrawn = {model.number for model in adaptations.unconsented(books)}
        return last.model in withdrawn or now() > last.changed_at + rules.soak
    unfinished = last and last.state == "begun"
    return bool(unfinished or adaptations.unconsented(books) or need_of(books, rules) in ("adapt", "borrow"))

"""A shared model reaches a few farms first, and a farm that leaves is taken out of every model."""

from sqlalchemy import select

from herdmark.herd import adaptations, registry
from herdmark.herd.farm import Farm
from herdmark.herd.turns import Rules
from herdmark.pipeline.drift import drifts
from herdmark.stores.forms import Stores
from herdmark.stores.tables import Adaptation, FarmRow, Turn, now
from herdmark.training import promotion

FIRST_FARMS = 2
HALTING_DRIFT = 0.15


def halted(stores: Stores, run: str) -> str | None:
    """Why it is to go no further. That is for good."""
    if (row := adaptations.of_run(stores, run)).halted:
        return row.halted
    for farm, turn in _first(stores, run):
        with farm.reading() as books:
            weights = registry.numbered(books, turn.model or 0).weights
            rolled_back = weights not in (books.model, *books.row.earlier_models["coat"])
            drifting = any(drift.rise > HALTING_DRIFT for drift in drifts(books, turn.changed_at).values())
        if rolled_back or drifting:
            why = "rolled it back" if rolled_back else "knows fewer animals with it"
            adaptations.note(stores, run, halted=(reason := f"one of the first farms to have it {why}"))
            return reason
    return None


def newest_sound(stores: Stores) -> Adaptation | None:
    """The newest shared model that none of its first farms has found fault with."""
    while True:
        with stores.reading() as session:
            shared = adaptations.newest_shared(session)
        if shared is None or not halted(stores, shared.run):
            return shared


def is_on_trial(stores: Stores, run: str, rules: Rules) -> bool:
    first = _first(stores, run)
    return len(first) == FIRST_FARMS and now() < first[-1][1].changed_at + rules.soak


def give_up_unconsented(farm: Farm) -> None:
    """The farm goes back to the newest of its models that it may keep, and the others are deleted."""
    with farm.reading() as books:
        models = {model.number: str(model.weights) for model in adaptations.unconsented(books)}
    if models:
        promotion.give_up(farm, set(models.values()))
        for key in models.values():
            farm.objects.delete(key)
        with farm.writing() as books:
            for number in models:
                registry.numbered(books, number).withdrawn = True


def _first(stores: Stores, run: str) -> list[tuple[Farm, Turn]]:
    promoted = select(FarmRow, Turn).join(Turn).where(FarmRow.state == "open")
    promoted = promoted.where(Turn.shared_run == run, Turn.state == "promoted").order_by(Turn.changed_at)
    with stores.reading() as session:
        return [(Farm(stores, row), turn) for row, turn in session.execute(promoted.limit(FIRST_FARMS))]

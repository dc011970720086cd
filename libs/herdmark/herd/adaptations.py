"""Runs that adapt a model to one farm or to several, and whose pictures are in each."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from herdmark.errors import HerdmarkError
from herdmark.herd import registry
from herdmark.herd.farm import Books
from herdmark.stores.forms import Stores
from herdmark.stores.tables import Adaptation, FarmRow, Model, Turn, now

SHARED = "shared"  # the prefix of the objects that are no one farm's
SHARED_KEPT = 3
OTHERS_KEPT = timedelta(days=7)  # so that the same command carries on, or finds its work done


def begin(stores: Stores, run: str, prefix: str, **details: Any) -> Adaptation:
    """The same run is carried on. An unfinished one with other pictures of these farms never can be."""
    with stores.writing() as session:
        if same := session.scalar(select(Adaptation).filter_by(run=run)):
            return same
        for other in session.scalars(select(Adaptation).filter_by(weights=None)).all():
            if other.snapshots.keys() & details["snapshots"].keys():
                _delete(stores, session, other)
        session.add(row := Adaptation(run=run, prefix=prefix, **details))
    return row


def find(stores: Stores, run: str) -> Adaptation | None:
    with stores.reading() as session:
        return session.scalar(select(Adaptation).filter_by(run=run))


def of_run(stores: Stores, run: str) -> Adaptation:
    if row := find(stores, run):
        return row
    raise HerdmarkError("a farm stopped sharing its pictures while the model was trained")


def note(stores: Stores, run: str, files: dict[str, bytes | None] | None = None, **values: Any) -> None:
    """Each of the `files` takes the place of the one before."""
    before = of_run(stores, run)
    objects, kinds = stores.objects(before.prefix), {"weights": "models"}
    keys = {n: data and objects.put(kinds.get(n, "checkpoints"), data) for n, data in (files or {}).items()}
    with stores.writing() as session:
        row = session.get_one(Adaptation, before.id)
        for name, value in (keys | values).items():
            setattr(row, name, value)
        in_use = {
            getattr(before, name): _is_in_use(session, row.prefix, getattr(before, name)) for name in keys
        }
    for key, used in in_use.items():
        if key and not used:
            objects.delete(key)


def shared_models(session: Session) -> list[Adaptation]:
    """Those of the monthly job, oldest first."""
    monthly = select(Adaptation).where(Adaptation.month.is_not(None), Adaptation.weights.is_not(None))
    return list(session.scalars(monthly.order_by(Adaptation.id)))


def newest_shared(session: Session) -> Adaptation | None:
    consenting = sharing(session)
    sound = (row for row in reversed(shared_models(session)) if not row.halted)
    return next((row for row in sound if consenting.issuperset(row.contributors)), None)


def sharing(session: Session) -> set[str]:
    return set(session.scalars(select(FarmRow.prefix).where(FarmRow.shares, FarmRow.state == "open")))


def unconsented(books: Books) -> list[Model]:
    """The farm's models that hold pictures of another, which shares them no longer."""
    derived = [model for model in registry.models(books) if model.contributors and not model.withdrawn]
    consenting = sharing(books.session) if derived else set()
    return [model for model in derived if not consenting.issuperset(model.contributors)]


def delete_unconsented(stores: Stores) -> None:
    """The runs, that is. A farm gives up its own copy once it has another model."""
    with stores.writing() as session:
        consenting = sharing(session)
        present = {SHARED, *session.scalars(select(FarmRow.prefix).filter_by(state="open"))}
        for row in session.scalars(select(Adaptation)).all():
            if row.prefix not in present or not consenting.issuperset(set(row.contributors) - {row.prefix}):
                _delete(stores, session, row)


def _tidy(stores: Stores) -> None:
    """Deletes the runs and snapshots that nothing needs."""
    with stores.writing() as session:
        turns = session.scalars(select(Turn).where(Turn.state.in_(("begun", "waiting")))).all()
        needed = {turn.shared_run for turn in turns} | {r.run for r in shared_models(session)[-SHARED_KEPT:]}
        for row in session.scalars(
            select(Adaptation).where(Adaptation.created_at < now() - OTHERS_KEPT)
        ).all():
            if row.run not in needed and (row.weights or not turns):
                _delete(stores, session, row)
        unfinished = session.scalars(select(Adaptation).filter_by(weights=None))
        kept = {turn.snapshot for turn in turns}.union(*(row.snapshots.values() for row in unfinished))
        prefixes = session.scalars(select(FarmRow.prefix).filter_by(state="open")).all()
    for objects in map(stores.objects, prefixes):
        for key in set(objects.of_kind("snapshots")) - kept:
            objects.delete(key)


@contextmanager
def alone(stores: Stores) -> Iterator[None]:
    """One adaptation at a time, which clears up after itself and after any that was killed."""
    with stores.alone():
        delete_unconsented(stores)
        try:
            yield
        finally:
            _tidy(stores)


def _delete(stores: Stores, session: Session, row: Adaptation) -> None:
    session.delete(row)
    for key in filter(None, (row.tuned, row.checkpoint, row.weights)):
        if not _is_in_use(session, row.prefix, key):
            stores.objects(row.prefix).delete(key)


def _is_in_use(session: Session, prefix: str, key: str | None) -> bool:
    """Objects are named by their content, so two runs may have one."""
    holds = (Adaptation.tuned == key) | (Adaptation.checkpoint == key) | (Adaptation.weights == key)
    return (
        session.scalar(select(Adaptation.id).where(Adaptation.prefix == prefix, holds).limit(1)) is not None
    )

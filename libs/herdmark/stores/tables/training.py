"""Models, and the runs that made them."""

from datetime import datetime
from typing import Any

from sqlalchemy import (
    JSON,
    UniqueConstraint,
    false,
)
from sqlalchemy.orm import Mapped, mapped_column

from herdmark.stores.tables.base import OfFarm, Row, now


class Model(OfFarm, Row):
    """A training run and what came of it. Each `str` that may be None is the key of an object."""

    __tablename__ = "models"
    __table_args__ = (UniqueConstraint("farm_id", "number"),)
    number: Mapped[int]
    family: Mapped[str]
    run: Mapped[str]  # a hash of its recipe and its examples
    recipe: Mapped[dict[str, Any]]
    data: Mapped[str]
    trained_on: Mapped[list[str]] = mapped_column(JSON, deferred=True)  # a mark of each picture
    trials: Mapped[dict[str, Any] | None]
    checkpoint: Mapped[str | None]
    weights: Mapped[str | None]
    curve: Mapped[dict[str, Any] | None]
    verdict: Mapped[dict[str, Any] | None]
    rival: Mapped[str | None]  # that was live at the verdict
    passed: Mapped[bool | None]
    report: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(default=now)
    # The prefixes of the other farms whose pictures are in it. When one stops sharing, it is withdrawn.
    contributors: Mapped[list[str]] = mapped_column(JSON, server_default="[]")
    withdrawn: Mapped[bool] = mapped_column(server_default=false())


class Adaptation(Row):
    """A run that adapts one model to one farm or several. It is the one table that no farm owns."""

    __tablename__ = "adaptations"
    run: Mapped[str] = mapped_column(unique=True)  # a hash of its recipe, its start and its pictures
    prefix: Mapped[str]  # of its objects
    recipe: Mapped[dict[str, Any]]
    snapshots: Mapped[dict[str, Any]]  # a target's prefix → the key of its pictures
    contributors: Mapped[list[str]] = mapped_column(JSON)
    month: Mapped[str | None]  # if it is the monthly job's shared model
    trials: Mapped[dict[str, Any] | None]
    tuned: Mapped[str | None]  # the model after learning from labels, while the run is unfinished
    checkpoint: Mapped[str | None]
    weights: Mapped[str | None]
    curve: Mapped[dict[str, Any] | None]
    halted: Mapped[str | None]  # why it reaches no more farms
    created_at: Mapped[datetime] = mapped_column(default=now)


class Turn(OfFarm, Row):
    """What the monthly job did for a farm, or has done so far."""

    __tablename__ = "turns"
    modality: Mapped[str] = mapped_column(server_default="coat")
    month: Mapped[str]
    state: Mapped[str]
    note: Mapped[str] = mapped_column(default="")
    borrows: Mapped[bool] = mapped_column(default=False)  # the shared model, without training it
    new_crops: Mapped[int] = mapped_column(default=0)
    broken_off: Mapped[int] = mapped_column(default=0)  # how many of its steps were begun and not ended
    snapshot: Mapped[str | None]
    shared_run: Mapped[str | None]
    model: Mapped[int | None]  # its number
    report: Mapped[str | None]
    begun_at: Mapped[datetime] = mapped_column(default=now)
    changed_at: Mapped[datetime] = mapped_column(default=now)

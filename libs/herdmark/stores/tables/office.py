"""Who may ask, what they asked for, and what they are told."""

from datetime import datetime
from typing import Any

from sqlalchemy import (
    ForeignKey,
)
from sqlalchemy.orm import Mapped, mapped_column

from herdmark.stores.tables.base import OfFarm, Row, now


class Key(Row):
    __tablename__ = "api_keys"
    farm_id: Mapped[int | None] = mapped_column(ForeignKey("farms.id"), index=True)  # None is every farm.
    name: Mapped[str]
    role: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[datetime] = mapped_column(default=now)
    revoked_at: Mapped[datetime | None]


class Login(Row):
    """A browser that was shown a key."""

    __tablename__ = "logins"
    key_id: Mapped[int] = mapped_column(ForeignKey("api_keys.id"), index=True)
    digest: Mapped[str] = mapped_column(unique=True)
    until: Mapped[datetime]


class AuditEntry(OfFarm, Row):
    __tablename__ = "audit"
    at: Mapped[datetime] = mapped_column(default=now)
    who: Mapped[str]
    what: Mapped[str]


class Errand(OfFarm, Row):
    """Slow work that was asked for through the API."""

    __tablename__ = "errands"
    kind: Mapped[str]  # video, promote or rollback
    title: Mapped[str]
    details: Mapped[dict[str, Any]]
    state: Mapped[str] = mapped_column(default="waiting", index=True)  # then running, and done or failed
    progress: Mapped[float] = mapped_column(default=0.0)
    note: Mapped[str] = mapped_column(default="")
    attempts: Mapped[int] = mapped_column(default=0)
    created_at: Mapped[datetime] = mapped_column(default=now)
    heard_at: Mapped[datetime] = mapped_column(default=now)  # from the process that has it


class Alert(OfFarm, Row):
    __tablename__ = "alerts"
    animal_id: Mapped[int] = mapped_column(ForeignKey("animals.id"), index=True)
    kind: Mapped[str]  # lying_more, lying_less or unseen
    reason: Mapped[str]
    raised_at: Mapped[datetime]
    cleared_at: Mapped[datetime | None]


class Webhook(OfFarm, Row):
    __tablename__ = "webhooks"
    url: Mapped[str]
    secret: Mapped[str]
    trouble: Mapped[str | None]  # at the last attempt


class Delivery(Row):
    """An alert that a webhook is yet to take."""

    __tablename__ = "deliveries"
    webhook_id: Mapped[int] = mapped_column(ForeignKey("webhooks.id"), index=True)
    message_id: Mapped[str]
    body: Mapped[str]
    attempts: Mapped[int] = mapped_column(default=0)
    due_at: Mapped[datetime] = mapped_column(default=now)

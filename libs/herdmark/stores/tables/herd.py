"""Who is who."""

from datetime import date, datetime

from sqlalchemy import (
    ForeignKey,
    Index,
    String,
    UniqueConstraint,
    event,
    false,
    text,
)
from sqlalchemy.orm import Mapped, Session, mapped_column

from herdmark.modalities import Modality
from herdmark.stores.tables.base import FarmRow, OfFarm, Row, WithView, now


class Animal(OfFarm, Row):
    __tablename__ = "animals"
    last_seen: Mapped[datetime | None]
    retired: Mapped[bool] = mapped_column(default=False)
    eid: Mapped[str | None]  # ISO 11784
    national_tag: Mapped[str | None]
    born: Mapped[date | None]
    pen: Mapped[str | None]
    away: Mapped[bool] = mapped_column(server_default=false())
    returned_at: Mapped[datetime | None]  # from being away
    left_as: Mapped[str | None]  # the number that she bore, which is now free


class Label(OfFarm, Row):
    """A farm number, or a provisional name, for as long as the animal bore it."""

    __tablename__ = "labels"
    __table_args__ = (
        Index("ix_labels_in_use", "farm_id", "name", unique=True,
              sqlite_where=text("until IS NULL"), postgresql_where=text("until IS NULL")),
    )  # fmt: skip
    animal_id: Mapped[int] = mapped_column(ForeignKey("animals.id"), index=True)
    name: Mapped[str]
    provisional: Mapped[bool]
    since: Mapped[datetime] = mapped_column(default=now)
    until: Mapped[datetime | None]
    begun_by: Mapped[int] = mapped_column(ForeignKey("changes.id"), index=True)
    ended_by: Mapped[int | None] = mapped_column(ForeignKey("changes.id"), index=True)


class Change(OfFarm, Row):
    """One entry in the log of who is who."""

    __tablename__ = "changes"
    __table_args__ = (Index("ix_changes_kind", "farm_id", "kind", "id"),)
    kind: Mapped[str]  # a log.Kind; or withdrawn, a merge by a model rolled back
    origin: Mapped[str]  # person or machine
    summary: Mapped[str]
    at: Mapped[datetime] = mapped_column(default=now)
    undone_at: Mapped[datetime | None]


class Assignment(Row):
    """A track or a reference that a change moved from one animal to another."""

    __tablename__ = "assignments"
    change_id: Mapped[int] = mapped_column(ForeignKey("changes.id"), index=True)
    track_id: Mapped[int | None] = mapped_column(ForeignKey("tracks.id"), index=True)
    reference_id: Mapped[int | None] = mapped_column(ForeignKey("gallery_references.id"), index=True)
    before: Mapped[int | None] = mapped_column(ForeignKey("animals.id"), index=True)
    after: Mapped[int | None] = mapped_column(ForeignKey("animals.id"), index=True)


class Ruling(Row):
    """A person said that a track is an animal, or is not. It holds until its change is undone."""

    __tablename__ = "rulings"
    change_id: Mapped[int] = mapped_column(ForeignKey("changes.id"), index=True)
    track_id: Mapped[int] = mapped_column(ForeignKey("tracks.id"), index=True)
    animal_id: Mapped[int] = mapped_column(ForeignKey("animals.id"), index=True)
    is_her: Mapped[bool]
    confidence: Mapped[float]  # as the track had it before, and so is the next
    teaches: Mapped[bool]


class Reference(OfFarm, WithView, Row):
    __tablename__ = "gallery_references"
    __table_args__ = (Index("ix_references_changed", "farm_id", "revision"),)
    animal_id: Mapped[int | None] = mapped_column(ForeignKey("animals.id"), index=True)
    modality: Mapped[Modality] = mapped_column(String)
    origin: Mapped[str]  # person or machine
    cutout: Mapped[str] = mapped_column(index=True)  # key of a PNG whose alpha is the mask
    model: Mapped[str]
    track_id: Mapped[int | None] = mapped_column(ForeignKey("tracks.id"), index=True)
    active: Mapped[bool] = mapped_column(default=True)
    tail: Mapped[bytes | None]  # its embedding, while no chunk of the current version holds it
    revision: Mapped[int] = mapped_column(server_default="0")  # the farm's, when this last changed


@event.listens_for(Session, "before_flush")
def _date_references(session: Session, *_: object) -> None:
    for row in (*session.new, *session.dirty):
        if isinstance(row, Reference) and session.is_modified(row):
            row.revision = session.get_one(FarmRow, row.farm_id).revision


class GalleryVersion(OfFarm, Row):
    __tablename__ = "gallery_versions"
    __table_args__ = (UniqueConstraint("farm_id", "modality", "number"),)
    modality: Mapped[str]
    number: Mapped[int]
    parent: Mapped[int | None]  # the number of the version that it grew from
    current: Mapped[bool]
    manifest: Mapped[str]  # its key
    reason: Mapped[str]
    animals: Mapped[int]
    references: Mapped[int]
    created_at: Mapped[datetime] = mapped_column(default=now)

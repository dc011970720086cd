"""The database. A change here needs a migration."""

from datetime import UTC, datetime
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    DateTime,
    Dialect,
    ForeignKey,
    Index,
    MetaData,
    TypeDecorator,
    UniqueConstraint,
    text,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship


def now() -> datetime:
    return datetime.now(UTC)


class UtcTime(TypeDecorator[datetime]):
    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Row(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(column_0_label)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {datetime: UtcTime, dict[str, Any]: JSON(none_as_null=True)}

    id: Mapped[int] = mapped_column(primary_key=True, sort_order=-2)


class OfFarm:
    farm_id: Mapped[int] = mapped_column(ForeignKey("farms.id"), index=True, sort_order=-1)


class WithView:
    behaviour: Mapped[str]
    side: Mapped[str | None]
    orientation: Mapped[float | None]


class FarmRow(Row):
    __tablename__ = "farms"
    name: Mapped[str] = mapped_column(unique=True)
    prefix: Mapped[str] = mapped_column(unique=True)  # of its objects: a name never becomes a path
    models: Mapped[dict[str, Any]]  # family → key of the farm's own copy of the weights
    revision: Mapped[int] = mapped_column(default=0)  # rises whenever matching would see something else
    provisionals: Mapped[int] = mapped_column(default=0)  # how many provisional names were given out


class Animal(OfFarm, Row):
    __tablename__ = "animals"
    last_seen: Mapped[datetime | None]
    retired: Mapped[bool] = mapped_column(default=False)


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
    begun_by: Mapped[int] = mapped_column(ForeignKey("changes.id"))
    ended_by: Mapped[int | None] = mapped_column(ForeignKey("changes.id"))


class Change(OfFarm, Row):
    """One entry in the log of who is who."""

    __tablename__ = "changes"
    kind: Mapped[str]  # enrol, name, merge, found or vote
    origin: Mapped[str]  # person or machine
    summary: Mapped[str]
    at: Mapped[datetime] = mapped_column(default=now)
    undone_at: Mapped[datetime | None]


class Assignment(Row):
    """A track or a reference that a change moved from one animal to another."""

    __tablename__ = "assignments"
    change_id: Mapped[int] = mapped_column(ForeignKey("changes.id"), index=True)
    track_id: Mapped[int | None] = mapped_column(ForeignKey("tracks.id"), index=True)
    reference_id: Mapped[int | None] = mapped_column(ForeignKey("gallery_references.id"))
    before: Mapped[int | None] = mapped_column(ForeignKey("animals.id"), index=True)
    after: Mapped[int | None] = mapped_column(ForeignKey("animals.id"))


class Stream(OfFarm, Row):
    """One reading of a file. Of its readings for one camera, only one counts."""

    __tablename__ = "streams"
    __table_args__ = (UniqueConstraint("farm_id", "content", "camera", "settings"),)
    content: Mapped[str]  # SHA-256 of the file
    camera: Mapped[str]
    settings: Mapped[str]
    source: Mapped[str]
    still: Mapped[bool]
    started_at: Mapped[datetime | None]  # by the camera's clock
    added_at: Mapped[datetime] = mapped_column(default=now)
    counts: Mapped[bool]
    position: Mapped[int] = mapped_column(default=-1)  # the last sequence number stored
    damage: Mapped[str | None]
    finished_revision: Mapped[int | None]  # the farm's revision when its tracks last voted


class FrameRow(Row):
    __tablename__ = "frames"
    __table_args__ = (UniqueConstraint("stream_id", "sequence"),)
    stream_id: Mapped[int] = mapped_column(ForeignKey("streams.id"))
    sequence: Mapped[int]
    offset_s: Mapped[float]
    duration_s: Mapped[float]


class Track(Row):
    __tablename__ = "tracks"
    __table_args__ = (UniqueConstraint("stream_id", "number"), Index("ix_tracks_open", "stream_id", "open"))
    stream_id: Mapped[int] = mapped_column(ForeignKey("streams.id"))
    number: Mapped[int]
    model: Mapped[str]
    open: Mapped[bool] = mapped_column(default=True)
    state: Mapped[dict[str, Any]]  # the tracker's
    animal_id: Mapped[int | None] = mapped_column(ForeignKey("animals.id"), index=True)
    confidence: Mapped[float] = mapped_column(default=0.0)
    evidence: Mapped[float] = mapped_column(default=0.0)  # for her animal, as a log-likelihood ratio
    teaches: Mapped[bool] = mapped_column(default=False)  # sure enough to add references
    vote_due: Mapped[bool] = mapped_column(default=False)
    clear_frames: Mapped[int] = mapped_column(default=0)
    patterned_frames: Mapped[int] = mapped_column(default=0)
    portrait: Mapped[bytes] = mapped_column(deferred=True)  # JPEG
    portrait_quality: Mapped[float]
    looks: Mapped[list["Look"]] = relationship(cascade="all, delete-orphan", order_by="Look.id")


class Look(WithView, Row):
    """One of the few varied pictures by which a track votes."""

    __tablename__ = "looks"
    track_id: Mapped[int] = mapped_column(ForeignKey("tracks.id"), index=True)
    embedding: Mapped[bytes]
    cutout: Mapped[bytes | None] = mapped_column(deferred=True)  # while it may yet become a reference
    offered: Mapped[bool] = mapped_column(default=False)  # to the gallery


class Encounter(Row):
    """Two tracks shared a frame, so they are two animals. Stored both ways round."""

    __tablename__ = "encounters"
    __table_args__ = (UniqueConstraint("track_id", "other_id"),)
    track_id: Mapped[int] = mapped_column(ForeignKey("tracks.id"))
    other_id: Mapped[int] = mapped_column(ForeignKey("tracks.id"))


class SightingRow(WithView, Row):
    __tablename__ = "sightings"
    __table_args__ = (UniqueConstraint("frame_id", "track_id"),)
    frame_id: Mapped[int] = mapped_column(ForeignKey("frames.id"))
    track_id: Mapped[int] = mapped_column(ForeignKey("tracks.id"), index=True)
    x1: Mapped[int]
    y1: Mapped[int]
    x2: Mapped[int]
    y2: Mapped[int]


class Reference(OfFarm, WithView, Row):
    __tablename__ = "gallery_references"
    animal_id: Mapped[int | None] = mapped_column(ForeignKey("animals.id"), index=True)
    modality: Mapped[str]
    origin: Mapped[str]  # person or machine
    cutout: Mapped[str] = mapped_column(index=True)  # key of a PNG whose alpha is the mask
    model: Mapped[str]
    track_id: Mapped[int | None] = mapped_column(ForeignKey("tracks.id"), index=True)
    active: Mapped[bool] = mapped_column(default=True)
    tail: Mapped[bytes | None]  # its embedding, while no chunk of the current version holds it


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

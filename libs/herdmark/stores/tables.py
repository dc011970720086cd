"""The database. A change here needs a migration."""

from datetime import UTC, datetime
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    DateTime,
    Dialect,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    String,
    TypeDecorator,
    UniqueConstraint,
    false,
    text,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from herdmark.modalities import Modality

Whole = BigInteger().with_variant(Integer(), "sqlite")  # 64 bits in both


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
    type_annotation_map: ClassVar = {datetime: UtcTime, dict[str, Any]: JSON(none_as_null=True), int: Whole}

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
    slug: Mapped[str | None] = mapped_column(unique=True)  # its id on the platform, as in its topics' names
    time_zone: Mapped[str | None]
    # "joining" until it has its topics, then "open". Once "moved" or "removed", this row is all that is left.
    state: Mapped[str] = mapped_column(server_default="open")
    crop_bytes: Mapped[int] = mapped_column(server_default="0")
    # family → the keys that were live before, oldest first. None is the teacher, or no pose network.
    earlier_models: Mapped[dict[str, Any]] = mapped_column(server_default="{}")
    shares: Mapped[bool] = mapped_column(server_default=false())  # its pictures, for a model of many farms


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


class Camera(OfFarm, Row):
    __tablename__ = "cameras"
    __table_args__ = (UniqueConstraint("farm_id", "name"),)
    name: Mapped[str]
    last_frame: Mapped[datetime | None]  # its capture time
    doubtful: Mapped[bool] = mapped_column(server_default=false())  # as its last picture was


class Apart(OfFarm, Row):
    """Two cameras that do not overlap. Stored both ways round."""

    __tablename__ = "cameras_apart"
    __table_args__ = (UniqueConstraint("farm_id", "camera", "other"),)
    camera: Mapped[str]
    other: Mapped[str]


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
    begun_by: Mapped[int] = mapped_column(ForeignKey("changes.id"), index=True)
    ended_by: Mapped[int | None] = mapped_column(ForeignKey("changes.id"), index=True)


class Change(OfFarm, Row):
    """One entry in the log of who is who."""

    __tablename__ = "changes"
    kind: Mapped[str]  # enrol, name, merge, found or vote; or withdrawn, a merge by a model rolled back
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


class Stream(OfFarm, Row):
    """Frames in order, with tracks of their own: a reading of a file, or a part of what an edge box sent.

    Of a file's readings for one camera, only those under one set of settings count.
    """

    __tablename__ = "streams"
    __table_args__ = (UniqueConstraint("farm_id", "content", "camera", "settings", "part"),)
    content: Mapped[str]  # SHA-256 of the file, or the id of a camera's run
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
    part: Mapped[int] = mapped_column(server_default="0")
    lane: Mapped[str | None]  # the topic that it came by: frames or backlog
    close_after: Mapped[datetime | None] = mapped_column(index=True)  # unless more arrives


class FrameRow(Row):
    __tablename__ = "frames"
    __table_args__ = (UniqueConstraint("stream_id", "sequence"),)
    stream_id: Mapped[int] = mapped_column(ForeignKey("streams.id"))
    sequence: Mapped[int]
    offset_s: Mapped[float]
    duration_s: Mapped[float]  # the time that its sightings stand for
    kind: Mapped[str] = mapped_column(server_default="picture")  # or, with no sightings, unchanged or skipped
    doubtful: Mapped[bool] = mapped_column(server_default=false())  # Animals may well have been missed.


class Gap(OfFarm, Row):
    __tablename__ = "gaps"
    __table_args__ = (UniqueConstraint("farm_id", "key"),)
    key: Mapped[str]
    camera: Mapped[str | None]
    cause: Mapped[str]
    start: Mapped[datetime | None]
    end: Mapped[datetime | None]
    frames: Mapped[int]  # that were taken and lost


class Track(Row):
    __tablename__ = "tracks"
    __table_args__ = (
        UniqueConstraint("stream_id", "number"),
        Index("ix_tracks_open", "stream_id", "open"),
        Index("ix_tracks_when", "animal_id", "last_seen"),
        Index("ix_tracks_seen", "stream_id", "last_seen"),
    )
    stream_id: Mapped[int] = mapped_column(ForeignKey("streams.id"))
    number: Mapped[int]
    model: Mapped[str]
    modality: Mapped[Modality] = mapped_column(String, server_default="coat")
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
    # Seconds since 1970, which both databases can subtract. Only for what an edge box sent.
    first_seen: Mapped[float | None]
    last_seen: Mapped[float | None]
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
    other_id: Mapped[int] = mapped_column(ForeignKey("tracks.id"), index=True)


class SightingRow(WithView, Row):
    __tablename__ = "sightings"
    __table_args__ = (UniqueConstraint("frame_id", "track_id"),)
    frame_id: Mapped[int] = mapped_column(ForeignKey("frames.id"))
    track_id: Mapped[int] = mapped_column(ForeignKey("tracks.id"), index=True)
    x1: Mapped[int]
    y1: Mapped[int]
    x2: Mapped[int]
    y2: Mapped[int]
    length_m: Mapped[float | None]  # of her back, if a depth camera saw her
    width_m: Mapped[float | None]
    height_m: Mapped[float | None]


class Event(OfFarm, Row):
    """A sighting that is yet to be announced."""

    __tablename__ = "events"
    camera: Mapped[str]
    body: Mapped[str]


class Crop(OfFarm, WithView, Row):
    __tablename__ = "crops"
    __table_args__ = (UniqueConstraint("farm_id", "cutout"), Index("ix_crops_oldest", "farm_id", "id"))
    frame_id: Mapped[int] = mapped_column(ForeignKey("frames.id"), index=True)
    track_id: Mapped[int] = mapped_column(ForeignKey("tracks.id"), index=True)
    cutout: Mapped[str]  # key of a PNG whose alpha is the mask
    size: Mapped[int]
    stored_at: Mapped[datetime] = mapped_column(default=now)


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

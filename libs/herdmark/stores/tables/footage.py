"""What the cameras saw."""

from datetime import datetime
from typing import Any

from sqlalchemy import (
    ForeignKey,
    Index,
    String,
    UniqueConstraint,
    false,
)
from sqlalchemy.orm import Mapped, mapped_column, relationship

from herdmark.modalities import Modality
from herdmark.stores.tables.base import OfFarm, Row, WithView, now


class Camera(OfFarm, Row):
    __tablename__ = "cameras"
    __table_args__ = (UniqueConstraint("farm_id", "name"),)
    name: Mapped[str]
    last_frame: Mapped[datetime | None]  # its capture time
    doubtful: Mapped[bool] = mapped_column(server_default=false())  # as its last picture was
    lag_s: Mapped[float | None]  # from the capture of its newest frame until that was stored
    pen: Mapped[str | None]
    settings: Mapped[dict[str, Any]] = mapped_column(server_default="{}")  # a CameraSettings
    # Versions of the settings: the newest, the last that was sent, and the one that its box has.
    revision: Mapped[int] = mapped_column(server_default="0")
    sent: Mapped[int] = mapped_column(server_default="0")
    confirmed: Mapped[int] = mapped_column(server_default="0")
    width: Mapped[int | None]
    height: Mapped[int | None]
    picture: Mapped[bytes | None] = mapped_column(deferred=True)  # a recent JPEG
    picture_frame_id: Mapped[int | None] = mapped_column(ForeignKey("frames.id"), index=True)
    picture_at: Mapped[datetime | None]
    modality: Mapped[Modality] = mapped_column(String, server_default="coat")  # of its last frame
    student: Mapped[str | None]  # the key of its weights
    agreement: Mapped[float | None]  # of the student with the teacher, lately
    unaudited: Mapped[int] = mapped_column(server_default="0")  # frames since the teacher checked one
    unfamiliar: Mapped[bool] = mapped_column(server_default=false())  # its last picture, to the student
    distilled_at: Mapped[datetime | None]
    attempts: Mapped[int] = mapped_column(server_default="0")  # at distilling, since one passed


class TaughtFrame(OfFarm, Row):
    """A whole picture, and what the teacher made of it."""

    __tablename__ = "taught_frames"
    __table_args__ = (UniqueConstraint("farm_id", "picture"),)
    camera_id: Mapped[int] = mapped_column(ForeignKey("cameras.id"), index=True)
    picture: Mapped[str]  # key of a JPEG
    labels: Mapped[dict[str, Any]] = mapped_column(deferred=True)
    stored_at: Mapped[datetime] = mapped_column(default=now)
    learned: Mapped[bool] = mapped_column(default=False)  # from, by a student


class Apart(OfFarm, Row):
    """Two cameras that do not overlap. Stored both ways round."""

    __tablename__ = "cameras_apart"
    __table_args__ = (UniqueConstraint("farm_id", "camera", "other"),)
    camera: Mapped[str]
    other: Mapped[str]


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
    lane: Mapped[str | None]  # the topic that it came by: frames, backlog or depth
    close_after: Mapped[datetime | None] = mapped_column(index=True)  # unless more arrives
    detail: Mapped[str] = mapped_column(
        server_default="whole"
    )  # or, with only segments left, thinning or thin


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
        Index("ix_tracks_newest", "farm_id", "id"),
        Index("ix_tracks_hers", "animal_id", "id"),
        Index("ix_tracks_seen", "stream_id", "last_seen"),
    )
    farm_id: Mapped[int] = mapped_column(ForeignKey("farms.id"))
    stream_id: Mapped[int] = mapped_column(ForeignKey("streams.id"))
    number: Mapped[int]
    model: Mapped[str]
    modality: Mapped[Modality] = mapped_column(String, server_default="coat")
    open: Mapped[bool] = mapped_column(default=True)
    state: Mapped[dict[str, Any]]  # the tracker's
    embedding: Mapped[bytes | None]  # its last, while it is open
    animal_id: Mapped[int | None] = mapped_column(ForeignKey("animals.id"))
    confidence: Mapped[float] = mapped_column(default=0.0)
    evidence: Mapped[float] = mapped_column(default=0.0)  # for her animal, as a log-likelihood ratio
    teaches: Mapped[bool] = mapped_column(default=False)  # sure enough to add references
    matched: Mapped[str | None]  # the cutout of the reference that won her name
    bridges: Mapped[str | None] = mapped_column(index=True)  # two animals, each of whom it seems to be
    vote_due: Mapped[bool] = mapped_column(default=False)
    clear_frames: Mapped[int] = mapped_column(default=0)
    patterned_frames: Mapped[int] = mapped_column(default=0)
    portrait: Mapped[bytes] = mapped_column(deferred=True)  # JPEG
    portrait_quality: Mapped[float]
    # Seconds since 1970, which both databases can subtract. Only where the stream has a clock.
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


class Seen(WithView):
    x1: Mapped[int]
    y1: Mapped[int]
    x2: Mapped[int]
    y2: Mapped[int]
    length_m: Mapped[float | None]  # of her back, if a depth camera saw her
    width_m: Mapped[float | None]
    height_m: Mapped[float | None]


class SightingRow(Seen, Row):
    __tablename__ = "sightings"
    __table_args__ = (UniqueConstraint("frame_id", "track_id"),)
    frame_id: Mapped[int] = mapped_column(ForeignKey("frames.id"))
    track_id: Mapped[int] = mapped_column(ForeignKey("tracks.id"), index=True)


class Segment(Seen, Row):
    """An unbroken stretch of a track, in one behaviour and zone, with the sighting that began it."""

    __tablename__ = "segments"
    track_id: Mapped[int] = mapped_column(ForeignKey("tracks.id"), index=True)
    sequence: Mapped[int]
    start_s: Mapped[float]  # into the stream
    end_s: Mapped[float]
    zone: Mapped[str | None]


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

"""Farms, animals, sightings and galleries."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

WHOLE = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "farms",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("prefix", sa.String(), nullable=False),
        sa.Column("models", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("revision", WHOLE, nullable=False),
        sa.Column("provisionals", WHOLE, nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_farms")),
        sa.UniqueConstraint("name", name=op.f("uq_farms_name")),
        sa.UniqueConstraint("prefix", name=op.f("uq_farms_prefix")),
    )
    op.create_table(
        "animals",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("farm_id", WHOLE, nullable=False),
        sa.Column("last_seen", sa.DateTime(), nullable=True),
        sa.Column("retired", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["farm_id"], ["farms.id"], name=op.f("fk_animals_farm_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_animals")),
    )
    op.create_index(op.f("ix_animals_farm_id"), "animals", ["farm_id"], unique=False)
    op.create_table(
        "changes",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("farm_id", WHOLE, nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("origin", sa.String(), nullable=False),
        sa.Column("summary", sa.String(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("undone_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["farm_id"], ["farms.id"], name=op.f("fk_changes_farm_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_changes")),
    )
    op.create_index(op.f("ix_changes_farm_id"), "changes", ["farm_id"], unique=False)
    op.create_table(
        "gallery_versions",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("farm_id", WHOLE, nullable=False),
        sa.Column("modality", sa.String(), nullable=False),
        sa.Column("number", WHOLE, nullable=False),
        sa.Column("parent", WHOLE, nullable=True),
        sa.Column("current", sa.Boolean(), nullable=False),
        sa.Column("manifest", sa.String(), nullable=False),
        sa.Column("reason", sa.String(), nullable=False),
        sa.Column("animals", WHOLE, nullable=False),
        sa.Column("references", WHOLE, nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["farm_id"], ["farms.id"], name=op.f("fk_gallery_versions_farm_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_gallery_versions")),
        sa.UniqueConstraint(
            "farm_id", "modality", "number", name=op.f("uq_gallery_versions_farm_id_modality_number")
        ),
    )
    op.create_index(op.f("ix_gallery_versions_farm_id"), "gallery_versions", ["farm_id"], unique=False)
    op.create_table(
        "streams",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("farm_id", WHOLE, nullable=False),
        sa.Column("content", sa.String(), nullable=False),
        sa.Column("camera", sa.String(), nullable=False),
        sa.Column("settings", sa.String(), nullable=False),
        sa.Column("source", sa.String(), nullable=False),
        sa.Column("still", sa.Boolean(), nullable=False),
        sa.Column("started_at", sa.DateTime(), nullable=True),
        sa.Column("added_at", sa.DateTime(), nullable=False),
        sa.Column("counts", sa.Boolean(), nullable=False),
        sa.Column("position", WHOLE, nullable=False),
        sa.Column("damage", sa.String(), nullable=True),
        sa.Column("finished_revision", WHOLE, nullable=True),
        sa.ForeignKeyConstraint(["farm_id"], ["farms.id"], name=op.f("fk_streams_farm_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_streams")),
        sa.UniqueConstraint(
            "farm_id",
            "content",
            "camera",
            "settings",
            name=op.f("uq_streams_farm_id_content_camera_settings"),
        ),
    )
    op.create_index(op.f("ix_streams_farm_id"), "streams", ["farm_id"], unique=False)
    op.create_table(
        "frames",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("stream_id", WHOLE, nullable=False),
        sa.Column("sequence", WHOLE, nullable=False),
        sa.Column("offset_s", sa.Double(), nullable=False),
        sa.Column("duration_s", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["stream_id"], ["streams.id"], name=op.f("fk_frames_stream_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_frames")),
        sa.UniqueConstraint("stream_id", "sequence", name=op.f("uq_frames_stream_id_sequence")),
    )
    op.create_table(
        "labels",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("farm_id", WHOLE, nullable=False),
        sa.Column("animal_id", WHOLE, nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("provisional", sa.Boolean(), nullable=False),
        sa.Column("since", sa.DateTime(), nullable=False),
        sa.Column("until", sa.DateTime(), nullable=True),
        sa.Column("begun_by", WHOLE, nullable=False),
        sa.Column("ended_by", WHOLE, nullable=True),
        sa.ForeignKeyConstraint(["animal_id"], ["animals.id"], name=op.f("fk_labels_animal_id")),
        sa.ForeignKeyConstraint(["begun_by"], ["changes.id"], name=op.f("fk_labels_begun_by")),
        sa.ForeignKeyConstraint(["ended_by"], ["changes.id"], name=op.f("fk_labels_ended_by")),
        sa.ForeignKeyConstraint(["farm_id"], ["farms.id"], name=op.f("fk_labels_farm_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_labels")),
    )
    op.create_index(op.f("ix_labels_animal_id"), "labels", ["animal_id"], unique=False)
    op.create_index(op.f("ix_labels_farm_id"), "labels", ["farm_id"], unique=False)
    op.create_index(
        "ix_labels_in_use",
        "labels",
        ["farm_id", "name"],
        unique=True,
        sqlite_where=sa.text("until IS NULL"),
        postgresql_where=sa.text("until IS NULL"),
    )
    op.create_table(
        "tracks",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("stream_id", WHOLE, nullable=False),
        sa.Column("number", WHOLE, nullable=False),
        sa.Column("model", sa.String(), nullable=False),
        sa.Column("open", sa.Boolean(), nullable=False),
        sa.Column("state", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("animal_id", WHOLE, nullable=True),
        sa.Column("confidence", sa.Double(), nullable=False),
        sa.Column("evidence", sa.Double(), nullable=False),
        sa.Column("teaches", sa.Boolean(), nullable=False),
        sa.Column("vote_due", sa.Boolean(), nullable=False),
        sa.Column("clear_frames", WHOLE, nullable=False),
        sa.Column("patterned_frames", WHOLE, nullable=False),
        sa.Column("portrait", sa.LargeBinary(), nullable=False),
        sa.Column("portrait_quality", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["animal_id"], ["animals.id"], name=op.f("fk_tracks_animal_id")),
        sa.ForeignKeyConstraint(["stream_id"], ["streams.id"], name=op.f("fk_tracks_stream_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_tracks")),
        sa.UniqueConstraint("stream_id", "number", name=op.f("uq_tracks_stream_id_number")),
    )
    op.create_index(op.f("ix_tracks_animal_id"), "tracks", ["animal_id"], unique=False)
    op.create_index("ix_tracks_open", "tracks", ["stream_id", "open"], unique=False)
    op.create_table(
        "encounters",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("track_id", WHOLE, nullable=False),
        sa.Column("other_id", WHOLE, nullable=False),
        sa.ForeignKeyConstraint(["other_id"], ["tracks.id"], name=op.f("fk_encounters_other_id")),
        sa.ForeignKeyConstraint(["track_id"], ["tracks.id"], name=op.f("fk_encounters_track_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_encounters")),
        sa.UniqueConstraint("track_id", "other_id", name=op.f("uq_encounters_track_id_other_id")),
    )
    op.create_table(
        "gallery_references",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("farm_id", WHOLE, nullable=False),
        sa.Column("animal_id", WHOLE, nullable=True),
        sa.Column("modality", sa.String(), nullable=False),
        sa.Column("origin", sa.String(), nullable=False),
        sa.Column("cutout", sa.String(), nullable=False),
        sa.Column("model", sa.String(), nullable=False),
        sa.Column("track_id", WHOLE, nullable=True),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.Column("tail", sa.LargeBinary(), nullable=True),
        sa.Column("behaviour", sa.String(), nullable=False),
        sa.Column("side", sa.String(), nullable=True),
        sa.Column("orientation", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["animal_id"], ["animals.id"], name=op.f("fk_gallery_references_animal_id")),
        sa.ForeignKeyConstraint(["farm_id"], ["farms.id"], name=op.f("fk_gallery_references_farm_id")),
        sa.ForeignKeyConstraint(["track_id"], ["tracks.id"], name=op.f("fk_gallery_references_track_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_gallery_references")),
    )
    op.create_index(
        op.f("ix_gallery_references_animal_id"), "gallery_references", ["animal_id"], unique=False
    )
    op.create_index(op.f("ix_gallery_references_cutout"), "gallery_references", ["cutout"], unique=False)
    op.create_index(op.f("ix_gallery_references_farm_id"), "gallery_references", ["farm_id"], unique=False)
    op.create_index(op.f("ix_gallery_references_track_id"), "gallery_references", ["track_id"], unique=False)
    op.create_table(
        "looks",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("track_id", WHOLE, nullable=False),
        sa.Column("embedding", sa.LargeBinary(), nullable=False),
        sa.Column("cutout", sa.LargeBinary(), nullable=True),
        sa.Column("offered", sa.Boolean(), nullable=False),
        sa.Column("behaviour", sa.String(), nullable=False),
        sa.Column("side", sa.String(), nullable=True),
        sa.Column("orientation", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["track_id"], ["tracks.id"], name=op.f("fk_looks_track_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_looks")),
    )
    op.create_index(op.f("ix_looks_track_id"), "looks", ["track_id"], unique=False)
    op.create_table(
        "sightings",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("frame_id", WHOLE, nullable=False),
        sa.Column("track_id", WHOLE, nullable=False),
        sa.Column("x1", WHOLE, nullable=False),
        sa.Column("y1", WHOLE, nullable=False),
        sa.Column("x2", WHOLE, nullable=False),
        sa.Column("y2", WHOLE, nullable=False),
        sa.Column("behaviour", sa.String(), nullable=False),
        sa.Column("side", sa.String(), nullable=True),
        sa.Column("orientation", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["frame_id"], ["frames.id"], name=op.f("fk_sightings_frame_id")),
        sa.ForeignKeyConstraint(["track_id"], ["tracks.id"], name=op.f("fk_sightings_track_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_sightings")),
        sa.UniqueConstraint("frame_id", "track_id", name=op.f("uq_sightings_frame_id_track_id")),
    )
    op.create_index(op.f("ix_sightings_track_id"), "sightings", ["track_id"], unique=False)
    op.create_table(
        "assignments",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("change_id", WHOLE, nullable=False),
        sa.Column("track_id", WHOLE, nullable=True),
        sa.Column("reference_id", WHOLE, nullable=True),
        sa.Column("before", WHOLE, nullable=True),
        sa.Column("after", WHOLE, nullable=True),
        sa.ForeignKeyConstraint(["after"], ["animals.id"], name=op.f("fk_assignments_after")),
        sa.ForeignKeyConstraint(["before"], ["animals.id"], name=op.f("fk_assignments_before")),
        sa.ForeignKeyConstraint(["change_id"], ["changes.id"], name=op.f("fk_assignments_change_id")),
        sa.ForeignKeyConstraint(
            ["reference_id"], ["gallery_references.id"], name=op.f("fk_assignments_reference_id")
        ),
        sa.ForeignKeyConstraint(["track_id"], ["tracks.id"], name=op.f("fk_assignments_track_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_assignments")),
    )
    op.create_index(op.f("ix_assignments_before"), "assignments", ["before"], unique=False)
    op.create_index(op.f("ix_assignments_change_id"), "assignments", ["change_id"], unique=False)
    op.create_index(op.f("ix_assignments_track_id"), "assignments", ["track_id"], unique=False)

"""Farms on the platform: cameras, gaps, crops and outgoing events."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

WHOLE = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "cameras",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("farm_id", WHOLE, nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("last_frame", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["farm_id"], ["farms.id"], name=op.f("fk_cameras_farm_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_cameras")),
        sa.UniqueConstraint("farm_id", "name", name=op.f("uq_cameras_farm_id_name")),
    )
    with op.batch_alter_table("cameras") as table:
        table.create_index(table.f("ix_cameras_farm_id"), ["farm_id"])

    op.create_table(
        "cameras_apart",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("farm_id", WHOLE, nullable=False),
        sa.Column("camera", sa.String(), nullable=False),
        sa.Column("other", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["farm_id"], ["farms.id"], name=op.f("fk_cameras_apart_farm_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_cameras_apart")),
        sa.UniqueConstraint("farm_id", "camera", "other", name=op.f("uq_cameras_apart_farm_id_camera_other")),
    )
    with op.batch_alter_table("cameras_apart") as table:
        table.create_index(table.f("ix_cameras_apart_farm_id"), ["farm_id"])

    op.create_table(
        "events",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("farm_id", WHOLE, nullable=False),
        sa.Column("camera", sa.String(), nullable=False),
        sa.Column("body", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["farm_id"], ["farms.id"], name=op.f("fk_events_farm_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_events")),
    )
    with op.batch_alter_table("events") as table:
        table.create_index(table.f("ix_events_farm_id"), ["farm_id"])

    op.create_table(
        "gaps",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("farm_id", WHOLE, nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("camera", sa.String(), nullable=True),
        sa.Column("cause", sa.String(), nullable=False),
        sa.Column("start", sa.DateTime(), nullable=True),
        sa.Column("end", sa.DateTime(), nullable=True),
        sa.Column("frames", WHOLE, nullable=False),
        sa.ForeignKeyConstraint(["farm_id"], ["farms.id"], name=op.f("fk_gaps_farm_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_gaps")),
        sa.UniqueConstraint("farm_id", "key", name=op.f("uq_gaps_farm_id_key")),
    )
    with op.batch_alter_table("gaps") as table:
        table.create_index(table.f("ix_gaps_farm_id"), ["farm_id"])

    op.create_table(
        "crops",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("farm_id", WHOLE, nullable=False),
        sa.Column("frame_id", WHOLE, nullable=False),
        sa.Column("track_id", WHOLE, nullable=False),
        sa.Column("cutout", sa.String(), nullable=False),
        sa.Column("size", WHOLE, nullable=False),
        sa.Column("stored_at", sa.DateTime(), nullable=False),
        sa.Column("behaviour", sa.String(), nullable=False),
        sa.Column("side", sa.String(), nullable=True),
        sa.Column("orientation", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["farm_id"], ["farms.id"], name=op.f("fk_crops_farm_id")),
        sa.ForeignKeyConstraint(["frame_id"], ["frames.id"], name=op.f("fk_crops_frame_id")),
        sa.ForeignKeyConstraint(["track_id"], ["tracks.id"], name=op.f("fk_crops_track_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_crops")),
        sa.UniqueConstraint("farm_id", "cutout", name=op.f("uq_crops_farm_id_cutout")),
    )
    with op.batch_alter_table("crops") as table:
        table.create_index(table.f("ix_crops_farm_id"), ["farm_id"])
        table.create_index(table.f("ix_crops_frame_id"), ["frame_id"])
        table.create_index("ix_crops_oldest", ["farm_id", "id"])
        table.create_index(table.f("ix_crops_track_id"), ["track_id"])

    with op.batch_alter_table("assignments") as table:
        table.create_index(table.f("ix_assignments_after"), ["after"])
        table.create_index(table.f("ix_assignments_reference_id"), ["reference_id"])

    with op.batch_alter_table("encounters") as table:
        table.create_index(table.f("ix_encounters_other_id"), ["other_id"])

    with op.batch_alter_table("farms") as table:
        table.add_column(sa.Column("slug", sa.String(), nullable=True))
        table.add_column(sa.Column("time_zone", sa.String(), nullable=True))
        table.add_column(sa.Column("state", sa.String(), server_default="open", nullable=False))
        table.add_column(sa.Column("crop_bytes", WHOLE, server_default="0", nullable=False))
        table.create_unique_constraint(table.f("uq_farms_slug"), ["slug"])

    with op.batch_alter_table("frames") as table:
        table.add_column(sa.Column("kind", sa.String(), server_default="picture", nullable=False))

    with op.batch_alter_table("labels") as table:
        table.create_index(table.f("ix_labels_begun_by"), ["begun_by"])
        table.create_index(table.f("ix_labels_ended_by"), ["ended_by"])

    with op.batch_alter_table("streams") as table:
        table.add_column(sa.Column("part", WHOLE, server_default="0", nullable=False))
        table.add_column(sa.Column("lane", sa.String(), nullable=True))
        table.add_column(sa.Column("close_after", sa.DateTime(), nullable=True))
        table.drop_constraint(table.f("uq_streams_farm_id_content_camera_settings"), type_="unique")
        table.create_index(table.f("ix_streams_close_after"), ["close_after"])
        table.create_unique_constraint(
            table.f("uq_streams_farm_id_content_camera_settings_part"),
            ["farm_id", "content", "camera", "settings", "part"],
        )

    with op.batch_alter_table("tracks") as table:
        table.add_column(sa.Column("first_seen", sa.Double(), nullable=True))
        table.add_column(sa.Column("last_seen", sa.Double(), nullable=True))
        table.create_index("ix_tracks_when", ["animal_id", "last_seen"])

"""Cameras' students and the frames that they learn from; and when each reference last changed."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

WHOLE = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("gallery_references", sa.Column("revision", WHOLE, server_default="0", nullable=False))
    op.create_index("ix_references_changed", "gallery_references", ["farm_id", "revision"])
    op.add_column("animals", sa.Column("returned_at", sa.DateTime()))
    op.add_column("tracks", sa.Column("bridges", sa.String()))
    op.create_index(op.f("ix_tracks_bridges"), "tracks", ["bridges"])
    op.add_column("tracks", sa.Column("embedding", sa.LargeBinary()))
    for column in (
        sa.Column("picture_at", sa.DateTime()),
        sa.Column("modality", sa.String(), server_default="coat", nullable=False),
        sa.Column("student", sa.String()),
        sa.Column("agreement", sa.Double()),
        sa.Column("unaudited", WHOLE, server_default="0", nullable=False),
        sa.Column("unfamiliar", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("distilled_at", sa.DateTime()),
        sa.Column("attempts", WHOLE, server_default="0", nullable=False),
    ):
        op.add_column("cameras", column)
    op.create_table(
        "taught_frames",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("farm_id", WHOLE, nullable=False),
        sa.Column("camera_id", WHOLE, nullable=False),
        sa.Column("picture", sa.String(), nullable=False),
        sa.Column("labels", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("stored_at", sa.DateTime(), nullable=False),
        sa.Column("learned", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_taught_frames")),
        sa.ForeignKeyConstraint(["farm_id"], ["farms.id"], name=op.f("fk_taught_frames_farm_id")),
        sa.ForeignKeyConstraint(["camera_id"], ["cameras.id"], name=op.f("fk_taught_frames_camera_id")),
        sa.UniqueConstraint("farm_id", "picture", name=op.f("uq_taught_frames_farm_id_picture")),
    )
    for name in ("farm_id", "camera_id"):
        op.create_index(op.f(f"ix_taught_frames_{name}"), "taught_frames", [name])

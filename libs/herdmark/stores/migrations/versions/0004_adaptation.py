"""Adaptations, each farm's monthly turns, and which farms share their pictures."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

WHOLE = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
JSON = sa.JSON(none_as_null=True)


def upgrade() -> None:
    op.create_table(
        "adaptations",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("run", sa.String(), nullable=False),
        sa.Column("prefix", sa.String(), nullable=False),
        sa.Column("recipe", JSON, nullable=False),
        sa.Column("snapshots", JSON, nullable=False),
        sa.Column("contributors", sa.JSON(), nullable=False),
        sa.Column("month", sa.String()),
        sa.Column("trials", JSON),
        sa.Column("tuned", sa.String()),
        sa.Column("checkpoint", sa.String()),
        sa.Column("weights", sa.String()),
        sa.Column("curve", JSON),
        sa.Column("halted", sa.String()),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_adaptations")),
        sa.UniqueConstraint("run", name=op.f("uq_adaptations_run")),
    )
    op.create_table(
        "turns",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("farm_id", WHOLE, nullable=False),
        sa.Column("month", sa.String(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("note", sa.String(), nullable=False),
        sa.Column("borrows", sa.Boolean(), nullable=False),
        sa.Column("new_crops", WHOLE, nullable=False),
        sa.Column("broken_off", WHOLE, nullable=False),
        sa.Column("snapshot", sa.String()),
        sa.Column("shared_run", sa.String()),
        sa.Column("model", WHOLE),
        sa.Column("report", sa.String()),
        sa.Column("begun_at", sa.DateTime(), nullable=False),
        sa.Column("changed_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["farm_id"], ["farms.id"], name=op.f("fk_turns_farm_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_turns")),
    )
    op.create_index(op.f("ix_turns_farm_id"), "turns", ["farm_id"])
    op.create_index("ix_tracks_seen", "tracks", ["stream_id", "last_seen"])
    op.add_column("farms", sa.Column("shares", sa.Boolean(), server_default=sa.false(), nullable=False))
    op.add_column("models", sa.Column("contributors", sa.JSON(), server_default="[]", nullable=False))
    op.add_column("models", sa.Column("withdrawn", sa.Boolean(), server_default=sa.false(), nullable=False))

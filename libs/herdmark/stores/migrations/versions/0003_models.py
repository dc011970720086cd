"""The model registry, and frames on which detection cannot be relied on."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

WHOLE = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
JSON = sa.JSON(none_as_null=True)


def upgrade() -> None:
    op.create_table(
        "models",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("farm_id", WHOLE, nullable=False),
        sa.Column("number", WHOLE, nullable=False),
        sa.Column("family", sa.String(), nullable=False),
        sa.Column("run", sa.String(), nullable=False),
        sa.Column("recipe", JSON, nullable=False),
        sa.Column("data", sa.String(), nullable=False),
        sa.Column("trained_on", sa.JSON(), nullable=False),
        sa.Column("trials", JSON),
        sa.Column("checkpoint", sa.String()),
        sa.Column("weights", sa.String()),
        sa.Column("curve", JSON),
        sa.Column("verdict", JSON),
        sa.Column("rival", sa.String()),
        sa.Column("passed", sa.Boolean()),
        sa.Column("report", sa.String()),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["farm_id"], ["farms.id"], name=op.f("fk_models_farm_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_models")),
        sa.UniqueConstraint("farm_id", "number", name=op.f("uq_models_farm_id_number")),
    )
    op.create_index(op.f("ix_models_farm_id"), "models", ["farm_id"])
    op.add_column("farms", sa.Column("earlier_models", JSON, server_default="{}", nullable=False))
    for table in ("frames", "cameras"):
        op.add_column(table, sa.Column("doubtful", sa.Boolean(), server_default=sa.false(), nullable=False))

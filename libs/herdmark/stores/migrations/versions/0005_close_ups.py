"""A turn in the monthly job is for one modality."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("turns", sa.Column("modality", sa.String(), server_default="coat", nullable=False))

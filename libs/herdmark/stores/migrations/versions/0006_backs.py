"""A track may be of a back, and then its sightings have her size."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("tracks", sa.Column("modality", sa.String(), server_default="coat", nullable=False))
    for name in ("length_m", "width_m", "height_m"):
        op.add_column("sightings", sa.Column(name, sa.Double(), nullable=True))

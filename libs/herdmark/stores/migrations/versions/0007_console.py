"""Keys, errands and alerts; the herd list; cameras' settings; and segments of tracks."""

from datetime import UTC

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

WHOLE = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
SEEN = "behaviour, side, orientation, x1, y1, x2, y2, length_m, width_m, height_m"


def upgrade() -> None:
    _add_tables()
    _add_columns()
    op.execute("UPDATE tracks SET farm_id = (SELECT farm_id FROM streams WHERE streams.id = stream_id)")
    with op.batch_alter_table("tracks") as table:
        table.alter_column("farm_id", nullable=False)
        table.create_foreign_key(op.f("fk_tracks_farm_id"), "farms", ["farm_id"], ["id"])
        table.drop_index("ix_tracks_animal_id")
        table.create_index("ix_tracks_hers", ["animal_id", "id"])
        table.create_index("ix_tracks_newest", ["farm_id", "id"])
    with op.batch_alter_table("cameras") as table:
        table.create_foreign_key(op.f("fk_cameras_picture_frame_id"), "frames", ["picture_frame_id"], ["id"])
        table.create_index(op.f("ix_cameras_picture_frame_id"), ["picture_frame_id"])
    op.create_index("ix_changes_kind", "changes", ["farm_id", "kind", "id"])
    op.execute(
        f"INSERT INTO segments (track_id, sequence, start_s, end_s, {SEEN}) "
        f"SELECT track_id, sequence, offset_s, offset_s + duration_s, {SEEN} "
        "FROM sightings JOIN frames ON frames.id = frame_id ORDER BY sightings.id"
    )
    _date_tracks()


def _date_tracks() -> None:
    """Until now, only what an edge box sent had these."""
    streams = sa.table("streams", sa.column("id"), sa.column("lane"), sa.column("started_at", sa.DateTime()))
    dated = sa.select(streams.c.id, streams.c.started_at).where(
        streams.c.lane.is_(None), streams.c.started_at.is_not(None)
    )
    offset = ":origin + (SELECT {}(start_s) FROM segments WHERE track_id = tracks.id)"
    dating = sa.text(
        f"UPDATE tracks SET first_seen = {offset.format('min')}, last_seen = {offset.format('max')} "
        "WHERE stream_id = :id"
    )
    for stream, started_at in op.get_bind().execute(dated).all():
        op.execute(dating.bindparams(id=stream, origin=started_at.replace(tzinfo=UTC).timestamp()))


def _add_columns() -> None:
    op.add_column("animals", sa.Column("eid", sa.String(), nullable=True))
    op.add_column("animals", sa.Column("national_tag", sa.String(), nullable=True))
    op.add_column("animals", sa.Column("born", sa.Date(), nullable=True))
    op.add_column("animals", sa.Column("pen", sa.String(), nullable=True))
    op.add_column("animals", sa.Column("away", sa.Boolean(), server_default=sa.false(), nullable=False))
    op.add_column("animals", sa.Column("left_as", sa.String(), nullable=True))
    op.add_column("cameras", sa.Column("lag_s", sa.Double(), nullable=True))
    op.add_column("cameras", sa.Column("pen", sa.String(), nullable=True))
    op.add_column(
        "cameras", sa.Column("settings", sa.JSON(none_as_null=True), server_default="{}", nullable=False)
    )
    op.add_column("cameras", sa.Column("revision", WHOLE, server_default="0", nullable=False))
    op.add_column("cameras", sa.Column("sent", WHOLE, server_default="0", nullable=False))
    op.add_column("cameras", sa.Column("confirmed", WHOLE, server_default="0", nullable=False))
    op.add_column("cameras", sa.Column("width", WHOLE, nullable=True))
    op.add_column("cameras", sa.Column("height", WHOLE, nullable=True))
    op.add_column("cameras", sa.Column("picture", sa.LargeBinary(), nullable=True))
    op.add_column("cameras", sa.Column("picture_frame_id", WHOLE, nullable=True))
    op.add_column("farms", sa.Column("reviewed_at", sa.DateTime(), nullable=True))
    op.add_column("streams", sa.Column("detail", sa.String(), server_default="whole", nullable=False))
    op.add_column("tracks", sa.Column("matched", sa.String(), nullable=True))
    op.add_column("farms", sa.Column("judged", WHOLE, server_default="0", nullable=False))
    op.add_column("tracks", sa.Column("farm_id", WHOLE))


def _add_tables() -> None:
    op.create_table(
        "api_keys",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("farm_id", WHOLE, nullable=True),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("revoked_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["farm_id"], ["farms.id"], name=op.f("fk_api_keys_farm_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_api_keys")),
        sa.UniqueConstraint("digest", name=op.f("uq_api_keys_digest")),
    )
    op.create_index(op.f("ix_api_keys_farm_id"), "api_keys", ["farm_id"])
    op.create_table(
        "audit",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("farm_id", WHOLE, nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("who", sa.String(), nullable=False),
        sa.Column("what", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(["farm_id"], ["farms.id"], name=op.f("fk_audit_farm_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_audit")),
    )
    op.create_index(op.f("ix_audit_farm_id"), "audit", ["farm_id"])
    op.create_table(
        "errands",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("farm_id", WHOLE, nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("title", sa.String(), nullable=False),
        sa.Column("details", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("progress", sa.Double(), nullable=False),
        sa.Column("note", sa.String(), nullable=False),
        sa.Column("attempts", WHOLE, nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("heard_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["farm_id"], ["farms.id"], name=op.f("fk_errands_farm_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_errands")),
    )
    op.create_index(op.f("ix_errands_farm_id"), "errands", ["farm_id"])
    op.create_index(op.f("ix_errands_state"), "errands", ["state"])
    op.create_table(
        "webhooks",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("farm_id", WHOLE, nullable=False),
        sa.Column("url", sa.String(), nullable=False),
        sa.Column("secret", sa.String(), nullable=False),
        sa.Column("trouble", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(["farm_id"], ["farms.id"], name=op.f("fk_webhooks_farm_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_webhooks")),
    )
    op.create_index(op.f("ix_webhooks_farm_id"), "webhooks", ["farm_id"])
    op.create_table(
        "alerts",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("farm_id", WHOLE, nullable=False),
        sa.Column("animal_id", WHOLE, nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("reason", sa.String(), nullable=False),
        sa.Column("raised_at", sa.DateTime(), nullable=False),
        sa.Column("cleared_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["animal_id"], ["animals.id"], name=op.f("fk_alerts_animal_id")),
        sa.ForeignKeyConstraint(["farm_id"], ["farms.id"], name=op.f("fk_alerts_farm_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_alerts")),
    )
    op.create_index(op.f("ix_alerts_animal_id"), "alerts", ["animal_id"])
    op.create_index(op.f("ix_alerts_farm_id"), "alerts", ["farm_id"])
    op.create_table(
        "deliveries",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("webhook_id", WHOLE, nullable=False),
        sa.Column("message_id", sa.String(), nullable=False),
        sa.Column("body", sa.String(), nullable=False),
        sa.Column("attempts", WHOLE, nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["webhook_id"], ["webhooks.id"], name=op.f("fk_deliveries_webhook_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_deliveries")),
    )
    op.create_index(op.f("ix_deliveries_webhook_id"), "deliveries", ["webhook_id"])
    op.create_table(
        "logins",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("key_id", WHOLE, nullable=False),
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("until", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["key_id"], ["api_keys.id"], name=op.f("fk_logins_key_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_logins")),
        sa.UniqueConstraint("digest", name=op.f("uq_logins_digest")),
    )
    op.create_index(op.f("ix_logins_key_id"), "logins", ["key_id"])
    op.create_table(
        "rulings",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("change_id", WHOLE, nullable=False),
        sa.Column("track_id", WHOLE, nullable=False),
        sa.Column("animal_id", WHOLE, nullable=False),
        sa.Column("is_her", sa.Boolean(), nullable=False),
        sa.Column("teaches", sa.Boolean(), nullable=False),
        sa.Column("confidence", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["animal_id"], ["animals.id"], name=op.f("fk_rulings_animal_id")),
        sa.ForeignKeyConstraint(["change_id"], ["changes.id"], name=op.f("fk_rulings_change_id")),
        sa.ForeignKeyConstraint(["track_id"], ["tracks.id"], name=op.f("fk_rulings_track_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_rulings")),
    )
    op.create_index(op.f("ix_rulings_animal_id"), "rulings", ["animal_id"])
    op.create_index(op.f("ix_rulings_change_id"), "rulings", ["change_id"])
    op.create_index(op.f("ix_rulings_track_id"), "rulings", ["track_id"])
    op.create_table(
        "segments",
        sa.Column("id", WHOLE, nullable=False),
        sa.Column("track_id", WHOLE, nullable=False),
        sa.Column("sequence", WHOLE, nullable=False),
        sa.Column("start_s", sa.Double(), nullable=False),
        sa.Column("end_s", sa.Double(), nullable=False),
        sa.Column("zone", sa.String(), nullable=True),
        sa.Column("x1", WHOLE, nullable=False),
        sa.Column("y1", WHOLE, nullable=False),
        sa.Column("x2", WHOLE, nullable=False),
        sa.Column("y2", WHOLE, nullable=False),
        sa.Column("length_m", sa.Double(), nullable=True),
        sa.Column("width_m", sa.Double(), nullable=True),
        sa.Column("height_m", sa.Double(), nullable=True),
        sa.Column("behaviour", sa.String(), nullable=False),
        sa.Column("side", sa.String(), nullable=True),
        sa.Column("orientation", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["track_id"], ["tracks.id"], name=op.f("fk_segments_track_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_segments")),
    )
    op.create_index(op.f("ix_segments_track_id"), "segments", ["track_id"])

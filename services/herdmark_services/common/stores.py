"""The platform's stores, as the settings name them."""

from sqlalchemy import select

from herdmark.herd.farm import Farm
from herdmark.stores.bucket import Bucket
from herdmark.stores.database import WRITER_WAIT_S, open_postgres
from herdmark.stores.forms import Stores, on_servers
from herdmark.stores.tables import FarmRow
from herdmark_services.common.settings import Settings


def bucket_of(settings: Settings) -> Bucket:
    settings.require("s3_url", "s3_access_key", "s3_secret_key")
    return Bucket(settings.s3_url, settings.s3_bucket, settings.s3_access_key, settings.s3_secret_key)


def platform_stores(settings: Settings, writer_wait_s: int = WRITER_WAIT_S) -> Stores:
    settings.require("database_url", "redis_url")
    return on_servers(
        open_postgres(settings.database_url, writer_wait_s), bucket_of(settings), settings.redis_url
    )


def open_farms(stores: Stores, known: dict[str, Farm]) -> dict[str, Farm]:
    """By their ids. Those already `known` are kept, with what they have cached."""
    with stores.reading() as session:
        rows = {str(row.slug): row for row in session.scalars(select(FarmRow).filter_by(state="open"))}
    return {slug: known[slug] if slug in known else Farm(stores, row) for slug, row in rows.items()}

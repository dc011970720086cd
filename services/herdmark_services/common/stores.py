"""The platform's stores, as the settings name them."""

from datetime import timedelta

from sqlalchemy import select

from herdmark.herd import crops
from herdmark.herd.farm import Farm
from herdmark.herd.turns import Rules
from herdmark.stores.bucket import Bucket
from herdmark.stores.database import WRITER_WAIT_S, open_postgres
from herdmark.stores.forms import Stores, embedded, on_servers
from herdmark.stores.tables import FarmRow, now
from herdmark_services.common.settings import Settings, load_settings


def bucket_of(settings: Settings) -> Bucket:
    settings.require("s3_url", "s3_access_key", "s3_secret_key")
    return Bucket(settings.s3_url, settings.s3_bucket, settings.s3_access_key, settings.s3_secret_key)


def platform_stores(settings: Settings, writer_wait_s: int = WRITER_WAIT_S) -> Stores:
    settings.require("database_url", "redis_url")
    return on_servers(
        open_postgres(settings.database_url, writer_wait_s), bucket_of(settings), settings.redis_url
    )


def stores_of(on_platform: bool) -> Stores:
    settings = load_settings()
    return platform_stores(settings) if on_platform else embedded(settings.home)


def monthly_rules(settings: Settings) -> Rules:
    return Rules(
        settings.monthly_min_crops,
        timedelta(hours=settings.monthly_soak_hours),
        settings.monthly_min_close_ups,
    )


def prune_crops(farm: Farm, settings: Settings) -> bool:
    """Returns whether there may be more to delete."""
    oldest = now() - timedelta(days=settings.crop_retention_days)
    return crops.prune(farm, settings.crop_quota, oldest)


def open_farms(stores: Stores, known: dict[str, Farm]) -> dict[str, Farm]:
    """By their ids. Those already `known` are kept, with what they have cached."""
    with stores.reading() as session:
        rows = {str(row.slug): row for row in session.scalars(select(FarmRow).filter_by(state="open"))}
    return {slug: known[slug] if slug in known else Farm(stores, row) for slug, row in rows.items()}

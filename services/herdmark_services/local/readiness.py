"""Whether each part answers, wherever it runs."""

import urllib3
from redis import RedisError

from herdmark.errors import HerdmarkError, UnavailableError
from herdmark.stores.database import open_postgres
from herdmark.stores.redis_shelf import open_redis
from herdmark_services.common.broker import Broker
from herdmark_services.common.settings import Port, Settings
from herdmark_services.common.stores import bucket_of


def trouble_with(name: str, settings: Settings, is_local: bool) -> str | None:
    try:
        _check(name, settings, is_local)
    except (HerdmarkError, RedisError) as error:
        return str(error)
    return None


def _check(name: str, settings: Settings, is_local: bool) -> None:
    match name:
        case "kafka":
            with Broker.of(settings).admin() as admin:
                admin.list_topics()
        case "minio":
            bucket_of(settings).create()
        case "redis":
            with open_redis(settings.redis_url) as redis:
                redis.ping()
        case "postgres":
            open_postgres(settings.database_url).dispose()
        case "serve" if not is_local:
            _get(f"{settings.serve_url.rstrip('/')}/-/healthz")
        case _:
            _get(f"http://{settings.listen}:{settings.port(Port[name.upper()])}/readyz")


def _get(url: str) -> None:
    try:
        answer = urllib3.request("GET", url, timeout=5, retries=False)
    except urllib3.exceptions.HTTPError:
        raise UnavailableError(f"{url}: no answer") from None
    if answer.status != 200:
        raise UnavailableError(answer.data[:300].decode(errors="replace"))

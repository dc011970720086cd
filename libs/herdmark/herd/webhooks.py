"""Alerts, posted to a farm's own software. They are signed as the Standard Webhooks specification says."""

import base64
import hmac
import secrets
import uuid
from collections.abc import Collection
from datetime import timedelta

import urllib3
from pydantic_core import to_json
from sqlalchemy import delete, select
from urllib3.util import parse_url

from herdmark.errors import HerdmarkError
from herdmark.herd.farm import Books, Farm
from herdmark.stores.tables import Alert, Delivery, Webhook, now

MOST = 10  # of a farm
WAITS_S = (10, 60, 300, 1800, 7200, 21_600, 43_200)  # after each failure. Then it is given up.
TIMEOUT_S = 10


def webhooks(books: Books) -> list[Webhook]:
    return list(books.session.scalars(select(Webhook).filter_by(farm_id=books.farm.id).order_by(Webhook.id)))


def add(books: Books, url: str, allowed: Collection[str]) -> Webhook:
    _require_allowed(url, allowed)
    if len(webhooks(books)) >= MOST:
        raise HerdmarkError(f"a farm may have {MOST} webhooks at most")
    secret = "whsec_" + base64.b64encode(secrets.token_bytes(24)).decode()
    return books.add(Webhook(farm_id=books.farm.id, url=url, secret=secret))


def remove(books: Books, webhook: Webhook) -> None:
    books.session.execute(delete(Delivery).filter_by(webhook_id=webhook.id))
    books.session.delete(webhook)


def announce(books: Books, alert: Alert, animal: str) -> None:
    told = {name: getattr(alert, name) for name in ("id", "animal_id", "kind", "reason", "raised_at")}
    body = to_json({"format": 1, "farm": books.farm.name, "animal": animal, **told}).decode()
    books.session.add_all(
        Delivery(webhook_id=w.id, message_id=uuid.uuid4().hex, body=body) for w in webhooks(books)
    )


def deliver(farm: Farm, allowed: Collection[str]) -> None:
    """What is due. An address that fails is left alone for the rest of this round."""
    due = (
        select(Delivery.id, Delivery.webhook_id)
        .join(Webhook)
        .where(Webhook.farm_id == farm.id, Delivery.due_at <= now())
    )
    with farm.reading() as books:
        waiting, failing = books.session.execute(due.order_by(Delivery.id)).all(), set()
    for number, webhook in waiting:
        if webhook not in failing and not _attempt(farm, number, allowed):
            failing.add(webhook)


def _attempt(farm: Farm, number: int, allowed: Collection[str]) -> bool:
    with farm.writing() as books:  # Its next try is set first, which keeps other processes off it.
        delivery = books.session.get(Delivery, number)
        if delivery is None or delivery.due_at > now():
            return True
        webhook = books.session.get_one(Webhook, delivery.webhook_id)
        delivery.due_at = now() + timedelta(
            seconds=TIMEOUT_S + WAITS_S[min(delivery.attempts, len(WAITS_S) - 1)]
        )
        delivery.attempts += 1
    trouble = _post(webhook, delivery, allowed)
    with farm.writing() as books:
        if still_there := books.session.get(Webhook, webhook.id):
            still_there.trouble = trouble
        if not trouble or delivery.attempts > len(WAITS_S):
            books.session.execute(delete(Delivery).filter_by(id=number))
    return not trouble


def _post(webhook: Webhook, delivery: Delivery, allowed: Collection[str]) -> str | None:
    stamp, key = str(int(now().timestamp())), base64.b64decode(webhook.secret.removeprefix("whsec_"))
    signature = hmac.digest(key, f"{delivery.message_id}.{stamp}.{delivery.body}".encode(), "sha256")
    headers = {
        "content-type": "application/json",
        "webhook-id": delivery.message_id,
        "webhook-timestamp": stamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    try:
        _require_allowed(webhook.url, allowed)
        answer = urllib3.request(
            "POST",
            webhook.url,
            body=delivery.body.encode(),
            headers=headers,
            timeout=TIMEOUT_S,
            retries=False,
            redirect=False,
            preload_content=False,
        )
    except HerdmarkError as error:
        return str(error)
    except urllib3.exceptions.HTTPError:
        return "no answer"
    answer.close()
    return None if 200 <= answer.status < 300 else f"it answered {answer.status}"


def _require_allowed(url: str, allowed: Collection[str]) -> None:
    if (origin := _origin(url)) is None or origin not in map(_origin, allowed):
        raise HerdmarkError("the operator has not allowed that address in HERDMARK_WEBHOOK_ORIGINS")


def _origin(url: str) -> tuple[str, str | None, int] | None:
    """As the library that connects reads it."""
    try:
        parts = parse_url(url.strip())
    except ValueError:
        return None
    usual = {"http": 80, "https": 443}.get(parts.scheme or "")
    return (str(parts.scheme), parts.host, parts.port or usual) if usual and url.isprintable() else None

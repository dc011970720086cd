"""Keys, webhooks and the audit log."""

from datetime import datetime
from http import HTTPStatus

from fastapi import APIRouter
from pydantic import Field
from sqlalchemy import select

from herdmark.herd import keys, webhooks
from herdmark.names import Name
from herdmark.stores.tables import AuditEntry, Key, Webhook, now
from herdmark_services.api.desk import Id, Manager
from herdmark_services.api.paging import Page, Paged, View, each

router = APIRouter(tags=["access"])


class KeyRequest(View):
    name: Name
    role: keys.Role


class KeyView(KeyRequest):
    id: int
    created_at: datetime


class NewKey(KeyView):
    secret: str = Field(description="It is shown only now.")


class WebhookRequest(View):
    url: str = Field(max_length=2000)


class WebhookView(WebhookRequest):
    id: int
    trouble: str | None


class NewWebhook(WebhookView):
    secret: str = Field(description="That its messages are signed with. It is shown only now.")


class AuditView(View):
    id: int
    at: datetime
    who: str
    what: str


@router.get("/keys")
def list_keys(desk: Manager, cursor: Paged) -> Page[KeyView]:
    with desk.farm.reading() as books:
        return cursor.page(
            books.session, keys.in_force().filter_by(farm_id=desk.farm.id), each(KeyView.model_validate)
        )


@router.post("/keys", status_code=HTTPStatus.CREATED)
def add_key(desk: Manager, asked: KeyRequest) -> NewKey:
    """With no higher role than the caller's own."""
    desk.require(asked.role)
    with desk.changing() as (books, audit):
        key, secret = keys.issue(books.session, desk.farm.id, asked.name, asked.role)
        audit(f"Key {key.id} issued to {key.name}, as {key.role}")
        return NewKey(secret=secret, **dict(KeyView.model_validate(key)))


@router.delete("/keys/{key_id}", status_code=HTTPStatus.NO_CONTENT)
def revoke_key(desk: Manager, key_id: Id) -> None:
    with desk.changing() as (books, audit):
        desk.require(KeyView.model_validate(key := books.own(Key, key_id)).role)
        key.revoked_at = key.revoked_at or now()
        audit(f"Key {key.id}, of {key.name}, revoked")


@router.get("/webhooks")
def list_webhooks(desk: Manager, cursor: Paged) -> Page[WebhookView]:
    with desk.farm.reading() as books:
        return cursor.page(
            books.session, select(Webhook).filter_by(farm_id=desk.farm.id), each(WebhookView.model_validate)
        )


@router.post("/webhooks", status_code=HTTPStatus.CREATED)
def add_webhook(desk: Manager, asked: WebhookRequest) -> NewWebhook:
    with desk.changing() as (books, audit):
        webhook = webhooks.add(books, asked.url, desk.office.settings.allowed_origins)
        audit(f"Webhook {webhook.id} added")
        return NewWebhook.model_validate(webhook)


@router.delete("/webhooks/{webhook_id}", status_code=HTTPStatus.NO_CONTENT)
def remove_webhook(desk: Manager, webhook_id: Id) -> None:
    with desk.changing() as (books, audit):
        webhooks.remove(books, books.own(Webhook, webhook_id))
        audit(f"Webhook {webhook_id} removed")


@router.get("/audit")
def list_audit(desk: Manager, cursor: Paged) -> Page[AuditView]:
    with desk.farm.reading() as books:
        return cursor.page(
            books.session, select(AuditEntry).filter_by(farm_id=desk.farm.id), each(AuditView.model_validate)
        )

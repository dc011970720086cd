"""The log, keys and webhooks; and for operators, a farm's galleries and models."""

from typing import Annotated

from fastapi import Form, Request, Response

from herdmark_services.api.console.rendering import onward, page, pages
from herdmark_services.api.desk import Desk, Id, Manager, Operator, Viewer
from herdmark_services.api.paging import Cursor, Paged
from herdmark_services.api.rest import access, farms, jobs, models, naming

router = pages()


@router.get("/log")
def changes(request: Request, desk: Viewer, cursor: Paged) -> Response:
    return page(request, "log", desk, changes=naming.list_changes(desk, cursor))


@router.get("/access")
def access_page(request: Request, desk: Manager, cursor: Paged) -> Response:
    return _access(request, desk, cursor)


def _access(request: Request, desk: Desk, cursor: Cursor, secret: str | None = None) -> Response:
    keys, hooks = (listed(desk, Cursor(limit=500)) for listed in (access.list_keys, access.list_webhooks))
    return page(
        request,
        "access",
        desk,
        keys=keys,
        webhooks=hooks,
        audit=access.list_audit(desk, cursor),
        secret=secret,
    )


@router.post("/keys")
def add_key(request: Request, desk: Manager, asked: Annotated[access.KeyRequest, Form()]) -> Response:
    return _access(request, desk, Cursor(), access.add_key(desk, asked).secret)


@router.post("/keys/{key_id}/revoke")
def revoke_key(desk: Manager, key_id: Id) -> Response:
    access.revoke_key(desk, key_id)
    return onward(desk, "/access")


@router.post("/webhooks")
def add_webhook(request: Request, desk: Manager, asked: Annotated[access.WebhookRequest, Form()]) -> Response:
    return _access(request, desk, Cursor(), access.add_webhook(desk, asked).secret)


@router.post("/webhooks/{webhook_id}/remove")
def remove_webhook(desk: Manager, webhook_id: Id) -> Response:
    access.remove_webhook(desk, webhook_id)
    return onward(desk, "/access")


@router.get("/models")
def models_page(request: Request, desk: Operator) -> Response:
    with desk.farm.reading() as books:
        replaced = [family for family, earlier in books.row.earlier_models.items() if earlier]
    return page(
        request,
        "models",
        desk,
        summary=farms.get_farm(desk),
        replaced=replaced,
        models=models.list_models(desk, Cursor(limit=20)).items,
        galleries=models.list_galleries(desk, Cursor(limit=10)).items,
        turns=models.list_turns(desk, Cursor(limit=24)).items,
        jobs=[job for job in jobs.list_jobs(desk, Cursor(limit=20)).items if job.kind != "video"],
    )


@router.post("/models/{model_id}/promote")
def promote(desk: Operator, model_id: Id) -> Response:
    models.promote_model(desk, model_id)
    return onward(desk, "/models")


@router.post("/model-rollbacks")
def roll_back(desk: Operator, rollback: Annotated[models.Rollback, Form()]) -> Response:
    models.roll_back_model(desk, rollback)
    return onward(desk, "/models")


@router.post("/galleries/{gallery_id}/restore")
def restore(desk: Operator, gallery_id: Id) -> Response:
    models.restore_gallery(desk, gallery_id)
    return onward(desk, "/models")

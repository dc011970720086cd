"""What the API does unasked. Each chore is claimed in the database, so several replicas are safe together."""

import os
import subprocess
import sys
from datetime import timedelta
from tempfile import TemporaryDirectory

from sqlalchemy import ColumnElement, or_, select, update

from herdmark.errors import HerdmarkError
from herdmark.herd import alerts, webhooks
from herdmark.herd.farm import Farm
from herdmark.stores.tables import Delivery, Errand, FarmRow, Webhook, now
from herdmark_services.api.desk import Office
from herdmark_services.common.service import Service, log
from herdmark_services.common.stores import prune_crops

ABANDONED_AFTER, HEARTBEAT_S, ATTEMPTS = timedelta(minutes=2), 20, 3


def run_next_video(office: Office, service: Service) -> None:
    _run_next(office, service, Errand.kind == "video")


def switch_next_model(office: Office, service: Service) -> None:
    """It has a queue of its own, so that a rollback waits for no video."""
    _run_next(office, service, Errand.kind != "video")


def _run_next(office: Office, service: Service, of_kind: ColumnElement[bool]) -> None:
    if (errand := _claimed(office, of_kind)) is None:
        return
    command = [
        sys.executable,
        "-m",
        f"{__package__}.errand",
        "platform" if office.on_platform else "embedded",
    ]
    environment = os.environ | {"HERDMARK_HOME": str(office.settings.home)}
    was_outage = False
    if errand.attempts <= ATTEMPTS:
        with (
            TemporaryDirectory(prefix="herdmark-") as scratch,  # A killed process cannot clear its own.
            subprocess.Popen(
                [*command, str(errand.id)], env=environment | {"TMPDIR": scratch}, start_new_session=True
            ) as process,
        ):
            try:
                _wait_for(process, office, errand, service)
            finally:
                process.kill()  # A video carries on from its last frame.
        if was_outage := process.returncode == os.EX_TEMPFAIL:
            service.stopping.wait(HEARTBEAT_S)
    with office.stores.writing() as session:
        if (row := session.get(Errand, errand.id)) is None:
            return
        if row.state == "running":
            row.attempts -= was_outage or service.stopping.is_set()
            row.state = "waiting" if row.attempts < ATTEMPTS else "failed"
            row.note = (
                "" if row.state == "waiting" else "it broke off three times; the operator's log says why"
            )
        farm = office.opened(session.get_one(FarmRow, row.farm_id))
    _forget_uploads(farm)


def _forget_uploads(farm: Farm) -> None:
    """Of every job that has ended, since the process that watched one may have died first."""
    ended = select(Errand).where(Errand.farm_id == farm.id, Errand.state.in_(("done", "failed")))
    with farm.reading() as books:
        kept = books.session.scalars(ended.where(Errand.details["upload"].as_string().is_not(None))).all()
    for errand in kept:
        farm.objects.delete((details := dict(errand.details)).pop("upload"))
        with farm.writing() as books:
            books.session.get_one(Errand, errand.id).details = details


def _claimed(office: Office, of_kind: ColumnElement[bool]) -> Errand | None:
    is_abandoned = (Errand.state == "running") & (Errand.heard_at < now() - ABANDONED_AFTER)
    due = (
        select(Errand)
        .where(of_kind, (Errand.state == "waiting") | is_abandoned)
        .order_by(Errand.heard_at)
        .limit(1)
    )
    with office.stores.reading() as session:  # Mostly there is none, and no lock need be taken.
        if session.scalar(due) is None:
            return None
    with office.stores.writing() as session:
        if errand := session.scalar(due.with_for_update(skip_locked=True)):
            errand.state, errand.heard_at, errand.attempts = "running", now(), errand.attempts + 1
        return errand


def _wait_for(process: subprocess.Popen[bytes], office: Office, errand: Errand, service: Service) -> None:
    heard_at = now()
    while process.poll() is None and not service.stopping.wait(0.2):
        if (now() - heard_at).total_seconds() > HEARTBEAT_S:
            with office.stores.writing() as session:
                session.execute(update(Errand).filter_by(id=errand.id).values(heard_at=(heard_at := now())))


def review_farms(office: Office, service: Service) -> None:
    """Each one's alerts, and what it should no longer keep, once in every hour."""
    is_due = or_(FarmRow.reviewed_at.is_(None), FarmRow.reviewed_at < alerts.hour_of(now()))
    with office.stores.reading() as session:
        rows = session.scalars(office.farms().where(is_due)).all()
    for row in (row for row in rows if not service.stopping.is_set()):
        with office.stores.writing() as session:
            claim = update(FarmRow).where(FarmRow.id == row.id, is_due).values(reviewed_at=now())
            claimed = session.scalar(claim.returning(FarmRow.id))
        try:
            if claimed:
                alerts.review(farm := office.opened(row), now())
                _forget_uploads(farm)
                # On the platform, the jobs service prunes.
                while not office.on_platform and prune_crops(farm, office.settings):
                    pass
        except HerdmarkError as error:  # One farm's trouble is not another's.
            log.warning("a farm was not reviewed", farm=row.name, cause=str(error))


def deliver_alerts(office: Office, _: Service) -> None:
    due = select(Webhook.farm_id).join(Delivery).where(Delivery.due_at <= now())
    with office.stores.reading() as session:
        rows = session.scalars(office.farms().where(FarmRow.id.in_(due))).all()
    for row in rows:
        webhooks.deliver(office.opened(row), office.settings.allowed_origins)


CHORES = (run_next_video, switch_next_model, review_farms, deliver_alerts)

"""Farms join the platform and leave it. Either can be interrupted, and is finished by asking again.

The embedded database keeps a row in the state "moved" for each farm that was added from this home. That is
how a command knows where a farm lives even while the platform is down.
"""

import re
import secrets
import uuid
from pathlib import Path

from sqlalchemy import delete, select

from herdmark.errors import HerdmarkError
from herdmark.herd import adaptations, backups, tenancy
from herdmark.herd.farm import Books, Farm, find_farm, found_farm
from herdmark.names import SLUG, clean_name
from herdmark.stores.forms import Stores, embedded
from herdmark.stores.tables import FarmRow
from herdmark_services.common import topics
from herdmark_services.common.broker import Broker
from herdmark_services.common.edge_file import EdgeFile
from herdmark_services.common.settings import Saved, Settings, load_settings
from herdmark_services.common.stores import bucket_of, platform_stores


def locate(settings: Settings, name: str) -> tuple[Stores, FarmRow | None]:
    """The stores in which a farm of this name lives, or would be founded on first use."""
    name = clean_name(name, "a farm")
    with (local := embedded(settings.home)).reading() as session:
        row = find_farm(session, name)
    runs_here = settings.database_url == Saved.read(settings.home).local.get("database_url", "")
    if row.state == "open" if row else runs_here:
        return local, row
    with (stores := platform_stores(settings)).reading() as session:
        row = find_farm(session, name)
    if row is None:
        raise HerdmarkError(f"{name}: the platform has no such farm; see `herdmark farm list`")
    return stores, row


def reopened(name: str, prefix: str) -> Farm:
    """In another process."""
    stores, row = locate(load_settings(), name)
    if row is None or row.prefix != prefix:
        raise HerdmarkError(f"{name}: this worker cannot reach the farm's stores")
    return Farm(stores, row)


def add(settings: Settings, name: str, slug: str, time_zone: str) -> Farm:
    """The farm is "joining" until it is given `credentials`."""
    name = clean_name(name, "a farm")
    if not re.fullmatch(SLUG, slug):
        raise HerdmarkError(f"{slug or name}: give an --id of up to 48 small letters, digits and hyphens")
    stores, local = platform_stores(settings), embedded(settings.home)
    bucket_of(settings).create()
    with Broker.of(settings).admin() as admin:
        row = _register(stores, local, name, slug, time_zone)
        topics.provide(admin, settings, slug)
    return Farm(stores, row)


def credentials(settings: Settings, farm: Farm) -> EdgeFile:
    """With a new password. The one before opens no new connection."""
    broker, password, slug = Broker.of(settings), secrets.token_urlsafe(24), str(farm.slug)
    with broker.admin() as admin, farm.writing() as books:  # which refuses a farm that is being removed
        topics.admit(admin, slug, password)
        books.row.state = "open"
    servers = settings.kafka_farm_servers or broker.servers
    return EdgeFile(
        farm=slug, kafka=Broker(servers=servers, user=topics.user_of(slug), password=password, ca=broker.ca)
    )


def restore(settings: Settings, folder: Path) -> list[str]:
    stores = platform_stores(settings)
    bucket_of(settings).create()
    with Broker.of(settings).admin() as admin:
        names = backups.restore(folder, stores)
        with stores.reading() as there, embedded(settings.home).writing() as here:
            for row in there.scalars(select(FarmRow).filter_by(state="open")):
                topics.provide(admin, settings, str(row.slug))
                topics.grant(admin, str(row.slug))
                if find_farm(here, row.name) is None:
                    here.add(
                        FarmRow(name=row.name, slug=row.slug, prefix=row.prefix, models={}, state="moved")
                    )
    return names


def remove(settings: Settings, stores: Stores, row: FarmRow) -> None:
    if row.slug is None:
        _erase(stores, row)
        with stores.writing() as session:
            session.execute(delete(FarmRow).filter_by(id=row.id))
        return
    with Broker.of(settings).admin() as admin:
        topics.revoke(admin, row.slug)
        _erase(stores, row)
        topics.withdraw(admin, settings, row.slug)
    with embedded(settings.home).writing() as session:
        session.execute(delete(FarmRow).filter_by(prefix=row.prefix))
    with stores.writing() as session:  # Only its id is kept, so that nobody else is given it.
        left = session.get_one(FarmRow, row.id)
        left.name, left.models, left.time_zone = uuid.uuid4().hex, {}, None


def _erase(stores: Stores, row: FarmRow) -> None:
    with stores.writing() as session:
        session.get_one(FarmRow, row.id).state = "removed"
    adaptations.delete_unconsented(stores)
    tenancy.erase(stores, row)


def _register(stores: Stores, local: Stores, name: str, slug: str, time_zone: str) -> FarmRow:
    with local.writing() as here:  # Nothing is written to the embedded farm while it is copied.
        old = here.scalar(select(FarmRow).filter_by(name=name))
        row = _unfinished(stores, name, slug)
        if row and old and old.state == "open":  # The copy was made, but the original was never given up.
            if row.prefix != old.prefix:
                raise HerdmarkError(f"{name}: another farm of that name is being added to the platform")
            tenancy.erase(stores, row)
            with stores.writing() as there:
                there.execute(delete(FarmRow).filter_by(id=row.id))
            row = None
        if row is None:
            with stores.writing() as there:
                if old and old.state == "open":
                    row = tenancy.copy_to(stores, there, Books(Farm(local, old), here, old))
                else:
                    row = found_farm(stores, there, name)
                row.slug, row.time_zone, row.state = slug, time_zone, "joining"
        if old is None:
            here.add(old := FarmRow(name=name, prefix=row.prefix, models={}))
        old.slug, old.prefix, old.state = slug, row.prefix, "moved"
    tenancy.erase(local, old)
    return row


def _unfinished(stores: Stores, name: str, slug: str) -> FarmRow | None:
    alike = (
        FarmRow.name.in_([name, slug])
        | (FarmRow.slug == slug)
        | ((FarmRow.slug == name) & (FarmRow.state != "removed"))
    )
    with stores.reading() as session:
        rows = session.scalars(select(FarmRow).where(alike)).all()
    for row in rows:
        if row.state == "removed" and row.slug == slug:
            raise HerdmarkError(
                f"{slug}: a removed farm had this id, and it is never given again; choose another --id"
            )
        if (row.name, row.slug, row.state) != (name, slug, "joining"):
            raise HerdmarkError(
                f"{name}: the platform already has the farm {row.name}, with the id {row.slug}"
            )
    return rows[0] if rows else None

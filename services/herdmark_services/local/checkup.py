"""Whether this installation is sound: its disk, its models, its servers, and each farm's galleries."""

from collections.abc import Iterator
from functools import partial

from sqlalchemy import select

from herdmark.herd import cameras, galleries
from herdmark.herd.farm import Farm
from herdmark.modalities import MODALITIES
from herdmark.stores.forms import Stores, embedded
from herdmark.stores.tables import FarmRow
from herdmark.vision.hub import ALWAYS_NEEDED, fetched
from herdmark_services.common.findings import Finding, checked, require_room
from herdmark_services.common.settings import Saved, Settings
from herdmark_services.common.stores import platform_stores
from herdmark_services.local.readiness import trouble_with
from herdmark_services.local.stack import PARTS, STORES, Stack

LEAST_MB = 1000
RESTORE = "Restore it from a backup."


def check_installation(settings: Settings) -> Iterator[Finding]:
    yield checked(
        "the disk", partial(require_room, settings.home, LEAST_MB), "Free some, or move HERDMARK_HOME."
    )
    for model in ALWAYS_NEEDED:
        yield checked(
            model[0], partial(fetched, *model), "With no internet, use `herdmark hub push` and `pull`."
        )
    yield (database := checked("the embedded database", partial(embedded, settings.home), RESTORE))
    if database.ok:
        yield from _farms(embedded(settings.home))
    if settings.database_url:
        yield from (servers := list(_servers(settings)))
        if all(finding.ok for finding in servers if finding.check in ("postgres", "minio")):
            yield from _farms(platform_stores(settings))


def _servers(settings: Settings) -> Iterator[Finding]:
    if Saved.path(settings.home).exists():
        for status in map(Stack(settings, print).status, PARTS):
            mend = f"Run `herdmark up`, and read {settings.platform}/logs/{status.part}.log."
            yield (
                Finding(status.part, True)
                if status.ready
                else Finding(status.part, False, status.trouble or status.where, mend)
            )
        return
    for part in (*STORES, "serve"):
        trouble = trouble_with(part, settings, is_local=False)
        yield Finding(
            part, not trouble, trouble, trouble and "See that it runs, and check its address and secret."
        )


def _farms(stores: Stores) -> Iterator[Finding]:
    with stores.reading() as session:
        rows = session.scalars(select(FarmRow).where(FarmRow.state.in_(("open", "joining")))).all()
    for row in rows:
        if row.state == "joining":
            yield Finding(f"farm {row.name}", False, "it is half added", "Run its `herdmark farm add` again.")
        else:
            yield checked(f"farm {row.name}", partial(_require_whole, Farm(stores, row)), RESTORE)


def _require_whole(farm: Farm) -> None:
    with farm.reading() as books:
        for key in {*books.row.models.values(), *(c.student for c in cameras.cameras(books) if c.student)}:
            farm.objects.get(key)
        for modality in MODALITIES:
            if modality in books.row.models:
                galleries.live(books, modality)

"""The round of all farms. Each chore can be repeated, and is safe beside a second process doing the same."""

import time
from datetime import datetime, timedelta
from functools import partial

from prometheus_client import Gauge

from herdmark.errors import HerdmarkError, UnavailableError
from herdmark.herd import cameras, crops, galleries
from herdmark.herd.farm import Farm, FarmGoneError
from herdmark.pipeline import live
from herdmark.stores.forms import Stores
from herdmark.stores.tables import now
from herdmark_services.common import topics
from herdmark_services.common.broker import Broker
from herdmark_services.common.service import Service, log
from herdmark_services.common.settings import Settings
from herdmark_services.common.stores import open_farms, platform_stores

ROUND_S = 2.0
GALLERY = Gauge("herdmark_gallery_version", "As published in Redis", ["farm"])
FRAME_AGE = Gauge(
    "herdmark_last_frame_age_seconds", "Since the newest stored frame was captured", ["farm", "camera"]
)
CROPS = Gauge("herdmark_crop_bytes", "Kept for training", ["farm"])


def run_jobs(settings: Settings, service: Service) -> None:
    stores: Stores | None = None
    keeper = Housekeeper(settings, service)
    while not service.stopping.is_set():
        with service.attempt("database"):
            stores = stores or platform_stores(settings)
            keeper.round(stores)
        service.beat()
        service.stopping.wait(ROUND_S)


class Housekeeper:
    def __init__(self, settings: Settings, service: Service) -> None:
        self._settings, self._service, self._broker = settings, service, Broker.of(settings)
        self._farms: dict[str, Farm] = {}
        self._configured = False
        self._sealed_at = time.monotonic()

    def round(self, stores: Stores) -> None:
        before, self._farms = self._farms, open_farms(stores, self._farms)
        for slug in before.keys() - self._farms.keys():
            self._service.report(f"farm {slug}", None)
            for gauge in (GALLERY, FRAME_AGE, CROPS):
                gauge.remove_by_labels({"farm": slug})
        if not self._configured:  # Retention and quotas may have been changed since the last start.
            with self._service.attempt("topics"), self._broker.admin() as admin:
                for slug in self._farms:
                    topics.provide(admin, self._settings, slug)
                self._configured = True
        if sealing := time.monotonic() > self._sealed_at + self._settings.seal_every_s:
            self._sealed_at = time.monotonic()
        for slug, farm in self._farms.items():
            if self._service.stopping.is_set():
                return
            try:
                self._keep(slug, farm, sealing)
                self._service.report(f"farm {slug}", None)
            except FarmGoneError:
                log.info("farm removed", farm=slug)
            except HerdmarkError as error:  # One farm's trouble is not another's.
                self._service.report(f"farm {slug}", str(error), vital=isinstance(error, UnavailableError))
            self._service.beat()

    def _keep(self, slug: str, farm: Farm, sealing: bool) -> None:
        with farm.reading() as books:
            CROPS.labels(slug).set(books.row.crop_bytes)
            for camera in cameras.cameras(books):
                if camera.last_frame:
                    FRAME_AGE.labels(slug, camera.name).set_function(partial(_age_s, camera.last_frame))
        if live.close_ended(farm) or sealing:
            with farm.writing() as books:
                galleries.seal(books, "learned from cameras")
        oldest = now() - timedelta(days=self._settings.crop_retention_days)
        while (
            crops.prune(farm, self._settings.crop_quota_mb * 10**6, oldest)
            and not self._service.stopping.is_set()
        ):
            self._service.beat()
        galleries.publish(farm)
        published = farm.shelf.current()
        GALLERY.labels(slug).set(published.number if published else 0)


def _age_s(time: datetime) -> float:
    return (now() - time).total_seconds()

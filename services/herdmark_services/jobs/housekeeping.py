"""The round of all farms. Each chore can be repeated, and is safe beside a second process doing the same."""

import time
from contextlib import closing
from datetime import datetime, timedelta
from functools import partial

from prometheus_client import Gauge

from herdmark.errors import HerdmarkError, UnavailableError
from herdmark.herd import cameras, galleries, segments, students, turns
from herdmark.herd.farm import Farm, FarmGoneError
from herdmark.modalities import MODALITIES
from herdmark.pipeline import live
from herdmark.pipeline.drift import drifts
from herdmark.stores.forms import Stores
from herdmark.stores.tables import now
from herdmark_services.common import topics
from herdmark_services.common.broker import Broker, Letter, topic
from herdmark_services.common.messages import Order
from herdmark_services.common.service import Service, log
from herdmark_services.common.settings import Settings
from herdmark_services.common.stores import open_farms, platform_stores, prune_crops
from herdmark_services.jobs.schedule import Schedule, Tuition

ROUND_S, THINNING_S = 2.0, 1.0
GALLERY = Gauge("herdmark_gallery_version", "As published in Redis", ["farm"])
FRAME_AGE = Gauge(
    "herdmark_last_frame_age_seconds", "Since the newest stored frame was captured", ["farm", "camera"]
)
LEARNING = Gauge(
    "herdmark_camera_learning", "Whether it has no student that knows its view", ["farm", "camera"]
)
FARMS = Gauge("herdmark_farms", "On the platform")
FAILED = Gauge("herdmark_monthly_failed", "Whether the farm's last turn in the monthly job failed", ["farm"])
CROPS = Gauge("herdmark_crop_bytes", "Kept for training", ["farm"])
DRIFT = Gauge(
    "herdmark_unknown_drift",
    "The last day's unknown rate, less that of the two weeks before",
    ["farm", "camera"],
)


def run_jobs(settings: Settings, service: Service) -> None:
    stores: Stores | None = None
    keeper, schedule, tuition = Housekeeper(settings, service), Schedule(settings), Tuition(settings)
    while not service.stopping.is_set():
        with service.attempt("database"):
            stores = stores or platform_stores(settings)
            keeper.round(stores)
            schedule.tick(keeper.farms.values())
            tuition.tick(keeper.farms.values())
        service.beat()
        service.stopping.wait(ROUND_S)
    schedule.stop()
    tuition.stop()


class Housekeeper:
    def __init__(self, settings: Settings, service: Service) -> None:
        self._settings, self._service, self._broker = settings, service, Broker.of(settings)
        self.farms: dict[str, Farm] = {}
        self._configured = False
        self._sealed_at = time.monotonic()

    def round(self, stores: Stores) -> None:
        before, self.farms = self.farms, open_farms(stores, self.farms)
        FARMS.set(len(self.farms))
        for slug in before.keys() - self.farms.keys():
            self._service.report(f"farm {slug}", None)
            for gauge in (GALLERY, FRAME_AGE, LEARNING, CROPS, DRIFT, FAILED):
                gauge.remove_by_labels({"farm": slug})
        if not self._configured:  # Topics, retention and quotas may have been changed since the last start.
            with self._service.attempt("topics"), self._broker.admin() as admin:
                for slug in self.farms:
                    topics.provide(admin, self._settings, slug)
                    topics.grant(admin, slug)
                self._configured = True
        if sealing := time.monotonic() > self._sealed_at + self._settings.seal_every_s:
            self._sealed_at = time.monotonic()
        for slug, farm in self.farms.items():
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
                    LEARNING.labels(slug, camera.name).set(students.watcher(books, camera) == "learning")
        if live.close_ended(farm) or sealing:
            with farm.writing() as books:
                galleries.seal_all(books, "learned from cameras")
                students.prune(books, now() - timedelta(days=self._settings.crop_retention_days))
            with farm.reading() as books:
                found = drifts(books)
                last = [turn for modality in MODALITIES for turn in turns.turns(books, modality)[-1:]]
                FAILED.labels(slug).set(any(turn.state == "failed" for turn in last))
            DRIFT.remove_by_labels({"farm": slug})
            for name, drift in found.items():
                DRIFT.labels(slug, name).set(drift.rise)
        while prune_crops(farm, self._settings) and not self._service.stopping.is_set():
            self._service.beat()
        oldest, until = (
            now() - timedelta(days=self._settings.detail_retention_days),
            time.monotonic() + THINNING_S,
        )
        while segments.thin(farm, oldest) and time.monotonic() < until:
            pass
        self._send_orders(slug, farm)
        galleries.publish(farm)
        published = farm.shelves["coat"].current()
        GALLERY.labels(slug).set(published.number if published else 0)

    def _send_orders(self, slug: str, farm: Farm) -> None:
        with farm.reading() as books:
            changed = [camera for camera in cameras.cameras(books) if camera.sent < camera.revision]
        for camera in changed:
            settings = cameras.settings_of(camera)
            order = Order(camera=camera.name, revision=camera.revision, mask=settings.mask, fps=settings.fps)
            with self._broker.reached(), closing(self._broker.producer()) as producer:
                self._broker.deliver(
                    producer, [Letter(topic("orders", slug), camera.name.encode(), order.pack())]
                )
            with farm.writing() as books:
                cameras.camera_named(books, camera.name).sent = order.revision


def _age_s(time: datetime) -> float:
    return (now() - time).total_seconds()

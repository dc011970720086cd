"""The loop. It never waits for the models, so slow inference cannot cause a rebalance."""

import gc
import time
from contextlib import closing

from threadpoolctl import threadpool_limits

from herdmark.errors import HerdmarkError, UnavailableError
from herdmark.herd.farm import Farm, FarmGoneError, ModelChangedError
from herdmark_services.common import dead_letters
from herdmark_services.common.broker import Broker, Letter, topic
from herdmark_services.common.service import Service, log
from herdmark_services.common.settings import HOUR_S, Settings
from herdmark_services.common.stores import open_farms, platform_stores
from herdmark_services.ingest import metrics, storing
from herdmark_services.ingest.announcer import Announcer
from herdmark_services.ingest.asking import Asking, ForTeacherError
from herdmark_services.ingest.intake import Intake
from herdmark_services.ingest.lines import Entry, Line
from herdmark_services.ingest.turns import Pace

ATTEMPTS = 3
REST_S = 1.0
STORING_S = 0.3  # at a stretch
LOCK_WAIT_S = 2  # A farm whose lock is held for longer rests, and the others go on.
WARN_AT, SAMPLE_BACKLOG_AT = 0.25, 0.5  # shares of the retention period


def run_ingest(settings: Settings, service: Service) -> None:
    gc.freeze()  # Or each full collection would walk every imported module, while frames wait.
    threadpool_limits(1)  # After each small product, BLAS's other threads would spin on the models' cores.
    while not service.stopping.is_set():
        with service.attempt("connect"), closing(Worker(settings, service)) as worker:
            service.report("connect", None)
            worker.run()
        service.beat()
        service.stopping.wait(REST_S)


class Worker:
    def __init__(self, settings: Settings, service: Service) -> None:
        self._settings, self._service, self._asking = settings, service, Asking(settings)
        self._stores, self._broker = platform_stores(settings, LOCK_WAIT_S), Broker.of(settings)
        with self._broker.reached():
            self._producer = self._broker.producer()
        self._intake = Intake(self._broker)
        self._announcer = Announcer(self._stores, self._broker, self._producer, service)
        self._farms: dict[str, Farm] = {}
        self._pace = Pace(settings.live_lag_s)
        self._retention_s = settings.frame_retention_hours * HOUR_S
        self._warned_at = 0.0

    def run(self) -> None:
        self._announcer.start()
        chores_at, is_busy = 0.0, False
        while not self._service.stopping.is_set():
            if not self._announcer.is_alive():
                raise HerdmarkError("sightings can no longer be announced; the log says why")
            if time.monotonic() > chores_at:
                self._do_chores()
                chores_at = time.monotonic() + 1
            with self._service.attempt("receive"):
                self._intake.receive(0.001 if is_busy else 0.02 if self._intake.lines else 0.05)
            self._shed()
            self._asking.ask_teacher(self._awake(), self._farms)  # only now, when no stale picture is first
            self._asking.ask_students(self._awake(), self._farms)
            is_busy = self._store()
            self._service.beat()

    def close(self) -> None:
        with self._service.attempt("commit"):
            self._intake.commit()
        self._intake.close()
        self._announcer.join(5)
        self._producer.close(1)

    def _do_chores(self) -> None:
        with self._service.attempt("commit"):
            self._intake.commit()
        with self._service.attempt("database"):
            self._farms = open_farms(self._stores, self._farms)
            self._intake.follow(self._farms)
        for farm in self._intake.farms:  # A counter that is born at 1 shows no increase.
            metrics.DEAD_LETTERS.labels(farm)
            metrics.EXPIRED.labels(farm)
        self._announcer.farms = {
            self._farms[slug].id: slug for slug in self._intake.farms & self._farms.keys()
        }
        metrics.RETENTION.set(self._retention_s)
        metrics.WINDOW.set(self._asking.turns.window)
        metrics.LAG.clear()
        metrics.LAG_S.clear()
        for name, messages, seconds in self._intake.lags():
            metrics.LAG.labels(*name).set(messages)
            metrics.LAG_S.labels(*name).set(seconds)
            if seconds > WARN_AT * self._retention_s and time.time() > self._warned_at + 60:
                self._warned_at = time.time()
                log.warning(
                    "lag nears retention",
                    topic=name.topic,
                    lag_s=round(seconds),
                    retention_s=self._retention_s,
                )

    def _awake(self) -> list[Line]:
        now = time.monotonic()
        return [line for line in self._intake.lines if line.rests_until <= now and line.farm in self._farms]

    def _shed(self) -> None:
        """Keeps the live picture current, a learning camera's too, and the backlog from expiring."""
        now, deferred = time.time(), list[tuple[Line, Entry]]()
        for line in self._awake():
            patience_s = self._settings.live_lag_s if line.is_live else SAMPLE_BACKLOG_AT * self._retention_s
            for group in line.overdue(now - patience_s):
                if line.is_live and not self._pace.worked_through(line.farm, group[0].appended, now):
                    deferred += [(line, entry) for entry in group]
                else:
                    self._intake.skip(line, group[0])
            first, is_deferred = line.entries[0], bool(deferred) and deferred[-1][0] is line
            if (
                line.is_superseded
                and not is_deferred
                and not self._pace.failed_since(line.farm, first.appended)
            ):
                self._intake.skip(line, first)
        with self._service.attempt("defer"):
            letters = (
                Letter(topic("backlog", line.farm), entry.key, entry.value) for line, entry in deferred
            )
            self._broker.deliver(self._producer, letters)
            for line, entry in deferred:
                self._intake.done(line, entry)
                metrics.FRAMES.labels(line.farm, line.camera, line.lane, "deferred").inc()

    def _store(self) -> bool:
        """The entries that are ready, those that waited longest first. Returns whether there were any."""
        until, any_ready = time.monotonic() + STORING_S, False
        while ready := [line for line in self._awake() if line.entries[0].is_ready]:
            any_ready = True
            for line in sorted(ready, key=lambda line: (not line.is_live, line.entries[0].appended)):
                if line.rests_until <= time.monotonic():
                    was_seen = line.entries[0].seen
                    self._settle(line, line.entries[0])
                    if was_seen:  # At once, or the models and the database would take turns to be idle.
                        self._asking.ask_students(self._awake(), self._farms)
                if time.monotonic() > until:
                    return True
        return any_ready

    def _settle(self, line: Line, entry: Entry) -> None:
        try:
            if entry.fault:
                self._bury(line, entry, entry.fault)
            else:
                brief = storing.store(self._farms[line.farm], line, entry, self._settings.crop_quota)
                if entry.seen:
                    self._asking.briefs[line.farm, line.lane, line.camera] = brief
        except ForTeacherError:
            entry.for_teacher = True
        except ModelChangedError:
            entry.seen = None
        except (UnavailableError, FarmGoneError) as error:
            self._service.report("store", str(error))
            self._pace.failed(line.farm, time.time())
            for fellow in self._intake.lines:
                if fellow.farm == line.farm:
                    fellow.rests_until = time.monotonic() + REST_S
        except Exception as error:
            entry.failures += 1
            line.rests_until = time.monotonic() + REST_S
            if entry.failures >= ATTEMPTS:
                entry.fault = str(error) if isinstance(error, HerdmarkError) else repr(error)
            if not isinstance(error, HerdmarkError):
                log.exception("a message failed", farm=line.farm, camera=line.camera)
        else:
            self._service.report("store", None)
            if entry.seen:
                self._pace.stored(time.time())
            self._intake.done(line, entry)
        if entry.seen and (entry.fault or entry.seen.exception()):
            entry.seen = None

    def _bury(self, line: Line, entry: Entry, reason: str) -> None:
        origin = f"{line.lane}/{line.partition}/{entry.offset}"
        self._broker.deliver(
            self._producer, [dead_letters.addressed(line.farm, entry.key, entry.value, origin, reason)]
        )
        metrics.DEAD_LETTERS.labels(line.farm).inc()
        log.warning("dead letter", farm=line.farm, origin=origin, reason=reason[:500])

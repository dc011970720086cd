"""Starts the monthly job whenever a farm is due. It has a process of its own, at the lowest priority."""

import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import suppress

import psutil
from prometheus_client import Gauge

from herdmark.herd import turns
from herdmark.herd.farm import Farm, FarmGoneError
from herdmark.modalities import MODALITIES
from herdmark_services.common.service import log
from herdmark_services.common.settings import Settings
from herdmark_services.common.stores import monthly_rules

FAILED = Gauge("herdmark_monthly_failed", "Whether the farm's last turn in the monthly job failed", ["farm"])
STATUS = Gauge("herdmark_monthly_exit_status", "Of the last run of the monthly job")
NICENESS = 19


class Schedule:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._next = settings, time.monotonic()
        self._process: psutil.Popen | None = None

    def tick(self, farms: Iterable[Farm]) -> None:
        if self._process and (status := self._process.poll()) is not None:
            (log.error if status else log.info)("monthly job ended", status=status)
            STATUS.set(status)
            self._process = None
        if self._process or not self._settings.monthly_check_s or time.monotonic() < self._next:
            return
        self._next = time.monotonic() + self._settings.monthly_check_s
        if [farm for farm in farms if self._is_due(farm)]:
            self._start()

    def stop(self) -> None:
        if self._process:
            self._process.terminate()
            self._process.wait()

    def _is_due(self, farm: Farm) -> bool:
        with suppress(FarmGoneError), farm.reading() as books:
            last = [turn for modality in MODALITIES for turn in turns.turns(books, modality)[-1:]]
            FAILED.labels(farm.slug).set(any(turn.state == "failed" for turn in last))
            return turns.is_due(books, monthly_rules(self._settings))
        return False

    def _start(self) -> None:
        (path := self._settings.platform / "logs/monthly.log").parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as output:
            command = [sys.executable, "-m", "herdmark_services.cli", "jobs", "monthly"]
            self._process = psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        self._process.nice(NICENESS)
        log.info("monthly job started", log=str(path))

"""Starts the training jobs whenever a farm is due. Each has a process of its own, at the lowest priority."""

import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress

import psutil
from prometheus_client import Gauge

from herdmark.herd import students, turns
from herdmark.herd.farm import Books, Farm, FarmGoneError
from herdmark_services.common.service import log
from herdmark_services.common.settings import Settings
from herdmark_services.common.stores import monthly_rules

STATUS = Gauge("herdmark_job_exit_status", "Of the last run of a training job", ["kind"])
NICENESS = 19


class Job(ABC):
    """A command, run in the background whenever a farm is due."""

    def __init__(self, name: str, settings: Settings, check_s: float) -> None:
        self._name, self._settings, self._check_s, self._next = name, settings, check_s, time.monotonic()
        self._process: psutil.Popen | None = None

    def tick(self, farms: Iterable[Farm]) -> None:
        if self._process and (status := self._process.poll()) is not None:
            (log.error if status else log.info)(f"{self._name} job ended", status=status)
            STATUS.labels(self._name).set(status)
            self._process = None
        if self._process or not self._check_s or time.monotonic() < self._next:
            return
        self._next, is_due = time.monotonic() + self._check_s, False
        for farm in farms:
            with suppress(FarmGoneError), farm.reading() as books:
                is_due |= self._is_due(books)
        if is_due:
            self._start()

    def stop(self) -> None:
        if self._process:
            self._process.terminate()
            self._process.wait()

    @abstractmethod
    def _is_due(self, books: Books) -> bool: ...

    def _start(self) -> None:
        (path := self._settings.platform / f"logs/{self._name}.log").parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as output:
            command = [sys.executable, "-m", "herdmark_services.cli", "jobs", self._name]
            self._process = psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        self._process.nice(NICENESS)
        log.info(f"{self._name} job started", log=str(path))


class Schedule(Job):
    def __init__(self, settings: Settings) -> None:
        super().__init__("monthly", settings, settings.monthly_check_s)

    def _is_due(self, books: Books) -> bool:
        return turns.is_due(books, monthly_rules(self._settings))


class Tuition(Job):
    def __init__(self, settings: Settings) -> None:
        super().__init__("students", settings, settings.student_check_s)

    def _is_due(self, books: Books) -> bool:
        return bool(students.due(books))

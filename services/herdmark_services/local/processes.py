"""Processes that outlive the command that started them. Only these and their own are ever signalled."""

import os
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

LONGEST_LOG = 20_000_000


@dataclass(frozen=True)
class Launch:
    command: list[str | Path]
    environment: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Daemon:
    name: str
    folder: Path  # the platform's

    @property
    def log(self) -> Path:
        return self.folder / "logs" / f"{self.name}.log"

    @property
    def _record(self) -> Path:
        return self.folder / "run" / self.name

    @property
    def was_stopped(self) -> bool:
        """Rather than having died."""
        return not self._record.exists()

    def start(self, launch: Launch) -> None:
        self.stop()  # Whatever a crashed one left behind.
        for path in (self.log, self._record):
            path.parent.mkdir(parents=True, exist_ok=True)
        if self.log.exists() and self.log.stat().st_size > LONGEST_LOG:
            self.log.replace(self.log.with_suffix(".old"))
        # Its settings come from the file, and none of the servers' own from the user's shell.
        inherited = {
            k: v for k, v in os.environ.items() if not k.startswith(("HERDMARK_", "MINIO_", "PG", "RAY_"))
        }
        with self.log.open("ab") as log:
            process = psutil.Popen(
                launch.command,
                cwd=self.folder,
                env=inherited | launch.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._record.write_text(f"{process.pid} {_birth(process)}")

    def process(self) -> psutil.Process | None:
        with suppress(FileNotFoundError, ValueError, psutil.NoSuchProcess):
            pid, birth = self._record.read_text().split()
            process = psutil.Process(int(pid))
            if self._is_ours(process, birth) and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None

    def stop(self, how: signal.Signals = signal.SIGTERM, patience_s: float = 40) -> None:
        family = self._family()
        if leader := self.process():
            with suppress(psutil.NoSuchProcess):
                leader.send_signal(how)
            _wait_for([leader], patience_s)
        for process in (family := family | self._family()):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        _wait_for(list(family), 10)
        self._record.unlink(missing_ok=True)

    def _family(self) -> set[psutil.Process]:
        """With those whose parent has died: they are still in its session."""
        family = set()
        with suppress(FileNotFoundError, ValueError, psutil.NoSuchProcess):
            session = int(self._record.read_text().split()[0])
            for process in psutil.process_iter():
                with suppress(OSError, psutil.Error):
                    if os.getsid(process.pid) == session and self._works_here(process):
                        family.add(process)
            if leader := self.process():
                family |= {leader, *leader.children(recursive=True)}
            elif any(process.pid == session for process in family):
                return set()  # The number has gone to a stranger.
        return family

    def _is_ours(self, process: psutil.Process, birth: str) -> bool:
        return abs(_birth(process) - float(birth)) < 0.02

    def _works_here(self, process: psutil.Process) -> bool:
        return Path(process.cwd()).is_relative_to(self.folder.resolve())


def _birth(process: psutil.Process) -> float:
    """It tells apart two holders of one number. On Linux, from boot: the date moves when the clock is set."""
    return process.create_time() - psutil.boot_time() * psutil.LINUX


def _wait_for(processes: list[psutil.Process], seconds: float) -> None:
    """A zombie is as good as gone, whenever its parent gets round to it."""
    for _ in range(round(seconds / 0.1)):
        _, processes = psutil.wait_procs(processes, 0.1)
        with suppress(psutil.NoSuchProcess):
            if all(process.status() == psutil.STATUS_ZOMBIE for process in processes):
                return

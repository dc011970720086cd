"""Starting and stopping the parts together."""

import secrets
import signal
import socket
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from filelock import FileLock

from herdmark.errors import HerdmarkError
from herdmark.stores.objects import write_whole
from herdmark_services.common.settings import Port, Saved, Settings, load_settings
from herdmark_services.local.processes import Daemon
from herdmark_services.local.programs import Tell
from herdmark_services.local.readiness import trouble_with
from herdmark_services.local.servers import HOST, SECRETS, Servers, addresses

STORES = ("kafka", "minio", "redis", "postgres")
PARTS = (*STORES, "serve", "ingest", "jobs", "api")
PORTS = {part: [Port[part.upper()]] for part in PARTS} | {
    "kafka": [Port.KAFKA, Port.KAFKA_FARMS, Port.KAFKA_CONTROLLER],
    "serve": [Port.SERVE, Port.MODELS],
    "api": [Port.API, Port.CONSOLE],
}
START_S = 300


class Status(NamedTuple):
    part: str
    where: str
    ready: bool
    trouble: str | None


class Stack:
    def __init__(self, settings: Settings, tell: Tell) -> None:
        self.settings, self._tell = settings, tell
        saved = Saved.read(settings.home)
        where = {
            name: next(iter(own)) for name, own in addresses(settings, dict.fromkeys(SECRETS, "")).items()
        }
        self.local = [part for part in PARTS if where.get(part) not in saved.given]

    @classmethod
    def configured(cls, given: dict[str, Any], tell: Tell) -> Self:
        """Saves the `given` settings, with secrets for each server that they do not point elsewhere."""
        home = Settings(**given).home
        home.mkdir(parents=True, exist_ok=True, mode=0o700)
        (home / "platform").mkdir(exist_ok=True, mode=0o700)
        with FileLock(home / "platform/lock"):
            saved = Saved.read(home)
            wanted = saved.given | {name: value for name, value in given.items() if name != "home"}
            if wanted != saved.given and any(Daemon(part, home / "platform").process() for part in PARTS):
                raise HerdmarkError("the platform is running with other settings; run `herdmark down` first")
            saved.given, saved.local = wanted, {}
            saved.secrets = {name: secrets.token_hex(24) for name in SECRETS} | saved.secrets
            for part, own in addresses(settings := Settings(home=home, **wanted), saved.secrets).items():
                if next(iter(own)) not in wanted:
                    saved.local |= own
                elif trouble := trouble_with(part, settings, is_local=False):
                    raise HerdmarkError(trouble)  # before a mistyped address is saved
            write_whole(Saved.path(home), saved.model_dump_json(indent=2).encode())
        return cls(load_settings(given), tell)

    def daemon(self, part: str) -> Daemon:
        return Daemon(part, self.settings.platform)

    def up(self, parts: Sequence[str] = PARTS) -> None:
        """Starts what is not running. If any part fails, what was started is stopped again."""
        with FileLock(self.settings.platform / "lock"), ExitStack() as undo:
            missing = [part for part in parts if part in self.local and not self.daemon(part).process()]
            for part in missing:
                self.daemon(part).stop()
                self._require_ports(part)
            for part in missing:
                undo.callback(self.stop, part)
                self.start(part)
            for part in parts:
                self.wait_for(part)
                self._tell(f"{part} is ready.")
            undo.pop_all()

    def supervise(self) -> None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            with suppress(KeyboardInterrupt):
                daemons = list(map(self.daemon, self.local))
                while not any(daemon.was_stopped for daemon in daemons):  # as by `herdmark down`
                    if not all(daemon.process() for daemon in daemons):
                        self.up()
                    time.sleep(5)
        finally:
            self.down()

    def down(self) -> None:
        for part in reversed(PARTS):
            self.stop(part)

    def start(self, part: str) -> None:
        self.daemon(part).start(Servers(self.settings, self._tell).launch(part))

    def stop(self, part: str) -> None:
        # On SIGTERM PostgreSQL would wait for every client to leave.
        self.daemon(part).stop(signal.SIGINT if part == "postgres" else signal.SIGTERM)

    def wait_for(self, part: str) -> None:
        deadline, daemon = time.monotonic() + START_S, self.daemon(part)
        while not (status := self.status(part)).ready:
            if part in self.local and not daemon.process():
                last_words = daemon.log.read_text(errors="replace").strip().rpartition("\n")[2]
                raise HerdmarkError(f"{part} stopped as it started ({last_words:.300}); see {daemon.log}")
            if time.monotonic() > deadline:
                raise HerdmarkError(
                    f"{part} is not ready after {START_S} s ({status.trouble}); see {daemon.log}"
                )
            time.sleep(0.5)

    def status(self, part: str) -> Status:
        is_local, process = part in self.local, self.daemon(part).process()
        if is_local and not process:
            return Status(part, "stopped", False, None)
        trouble = trouble_with(part, self.settings, is_local)
        return Status(part, f"process {process.pid}" if process else "external", trouble is None, trouble)

    def _require_ports(self, part: str) -> None:
        for port in map(self.settings.port, PORTS[part]):
            if not is_free(port):
                raise HerdmarkError(
                    f"port {port}, for {part}, is in use. Stop what uses it, or move all {len(Port)} ports "
                    "by setting HERDMARK_FIRST_PORT"
                )


def is_free(port: int) -> bool:
    with suppress(OSError), socket.create_server((HOST, port)):
        return True
    return False


@contextmanager
def throwaway(programs: Path, tell: Tell, **given: Any) -> Iterator[Stack]:
    """A platform with a home and ports of its own, not yet started. Farms reach it through a Link."""
    firsts = (20000 + 20 * secrets.randbelow(200) for _ in range(1000))
    first = next(port for port in firsts if all(map(is_free, range(port, port + 20))))
    with tempfile.TemporaryDirectory(prefix="herdmark-") as home:
        own = {
            "home": home,
            "programs": str(programs),
            "first_port": first,
            "kafka_farm_servers": f"{HOST}:{first + len(Port)}",
        }
        stack = Stack.configured(own | given, tell)
        try:
            yield stack
        finally:
            stack.down()

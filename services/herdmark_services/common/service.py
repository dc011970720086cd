"""What every long-running process has: JSON logs, metrics, health, and a clean stop."""

import logging
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import structlog
from prometheus_client import CONTENT_TYPE_LATEST, Gauge, generate_latest

from herdmark.errors import HerdmarkError, UnavailableError

STUCK_S = 300
TROUBLES = Gauge("herdmark_troubles", "How many things keep it from being ready", ["service"])

log = structlog.get_logger()


class Service:
    def __init__(self) -> None:
        self.stopping = Event()
        self._beat = time.monotonic()
        self._troubles: dict[str, str] = {"start": "starting"}
        self._failing: set[str] = set()

    def stop_on_signals(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            # From another thread, because the one interrupted may be holding the event's lock.
            signal.signal(number, lambda *_: Thread(target=self.stopping.set).start())

    def beat(self) -> None:
        """The main loop has come round."""
        self._beat = time.monotonic()
        self._troubles.pop("start", None)

    @property
    def alive(self) -> bool:
        return time.monotonic() - self._beat < STUCK_S

    @property
    def troubles(self) -> list[str]:
        return ["stopping"] if self.stopping.is_set() else sorted(set(self._troubles.values()))

    def report(self, task: str, trouble: str | None, vital: bool = True) -> None:
        """A trouble is logged when it begins and when it ends. A vital one makes the service unready."""
        if trouble and task not in self._failing:
            log.warning("failing", task=task, cause=trouble)
        elif not trouble and task in self._failing:
            log.info("recovered", task=task)
        self._failing.add(task) if trouble else self._failing.discard(task)
        if trouble and vital:
            self._troubles[task] = trouble
        else:
            self._troubles.pop(task, None)

    @contextmanager
    def attempt(self, task: str) -> Iterator[None]:
        """For work that is simply tried again if a server is away."""
        try:
            yield
        except UnavailableError as error:
            self.report(task, str(error))
        else:
            self.report(task, None)


@contextmanager
def running(name: str, host: str, port: int | None) -> Iterator[Service]:
    service = Service()
    TROUBLES.labels(name).set_function(lambda: len(service.troubles))
    _log_as_json(name)
    service.stop_on_signals()
    if port is not None:
        try:
            server = ThreadingHTTPServer((host, port), _handler(service))
        except OSError as error:
            raise HerdmarkError(f"{host}:{port}: cannot serve metrics there ({error.strerror})") from None
        Thread(target=server.serve_forever, daemon=True).start()
    log.info("started")
    yield service
    log.info("stopped")


def _log_as_json(service: str) -> None:
    stamps: list[structlog.typing.Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", key="time"),
        lambda _, __, entry: {"service": service, **entry},
        structlog.processors.format_exc_info,
    ]
    handler = logging.StreamHandler()
    formatter = structlog.stdlib.ProcessorFormatter
    handler.setFormatter(formatter(structlog.processors.JSONRenderer(), foreign_pre_chain=stamps))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("herdmark").setLevel(logging.INFO)
    logging.getLogger("kafka").setLevel(logging.CRITICAL)  # With no broker it writes ten lines a second.
    structlog.configure(
        [*stamps, formatter.wrap_for_formatter], logger_factory=lambda: logging.getLogger("herdmark")
    )


def _handler(service: Service) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            match self.path.partition("?")[0]:
                case "/metrics":
                    self._answer(200, generate_latest(), CONTENT_TYPE_LATEST)
                case "/healthz":
                    self._answer(*((200, b"alive") if service.alive else (503, b"stuck")))
                case "/readyz":
                    troubles = "; ".join(service.troubles).encode()
                    self._answer(503 if troubles else 200, troubles or b"ready")
                case _:
                    self._answer(404, b"there is /metrics, /healthz and /readyz")

        def _answer(self, status: int, body: bytes, kind: str = "text/plain; charset=utf-8") -> None:
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    return Handler

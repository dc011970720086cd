"""The API's process."""

import socket
from collections.abc import Callable
from threading import Thread

import uvicorn

from herdmark.errors import HerdmarkError
from herdmark_services.api.app import build_app
from herdmark_services.api.chores import CHORES
from herdmark_services.api.desk import Office
from herdmark_services.common.service import Service, log
from herdmark_services.common.settings import Port, Settings
from herdmark_services.common.stores import platform_stores


def run_api(settings: Settings, service: Service) -> None:
    """As a part of the platform."""
    while not service.stopping.is_set():
        with service.attempt("database"):
            office = Office(settings, platform_stores(settings), on_platform=True)
            service.report("database", None)
            serve(office, service, listening(settings.listen, settings.port(Port.CONSOLE)))
        service.stopping.wait(1)


def listening(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise HerdmarkError(f"{host}:{port}: cannot listen there ({error.strerror})") from None


def serve(office: Office, service: Service, door: socket.socket) -> None:
    config = uvicorn.Config(
        build_app(office), log_config=None, access_log=False, server_header=False, timeout_graceful_shutdown=5
    )
    server = uvicorn.Server(config)
    threads = [Thread(target=server.run, args=([door],), daemon=True)]
    threads += [Thread(target=_for_ever, args=(chore, office, service), daemon=True) for chore in CHORES]
    for thread in threads:
        thread.start()
    while threads[0].is_alive() and not service.stopping.wait(0.2):
        service.beat()
    server.should_exit = True
    service.stopping.set()
    for thread in threads:
        thread.join(6)


def _for_ever(chore: Callable[[Office, Service], None], office: Office, service: Service) -> None:
    while not service.stopping.wait(1):
        try:
            with service.attempt(chore.__name__):
                chore(office, service)
        except Exception:  # A dead thread would look well and do nothing.
            log.exception("a chore failed", chore=chore.__name__)
            service.stopping.wait(30)

"""A farm's connection to the local broker, which can be cut."""

import socket
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread
from typing import Self

from herdmark_services.common.settings import Port, Settings
from herdmark_services.local.servers import HOST


class Link(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True

    def __init__(self, settings: Settings) -> None:
        super().__init__((HOST, int(settings.kafka_farm_servers.rpartition(":")[2])), _Relay)
        self.broker = (HOST, settings.port(Port.KAFKA_FARMS))
        self.is_up, self.carried = True, 0  # bytes from the farms
        self.connections: set[socket.socket] = set()

    def __enter__(self) -> Self:
        Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.cut()
        self.shutdown()
        self.server_close()

    def cut(self) -> None:
        self.is_up = False
        for connection in list(self.connections):
            _hang_up(connection)

    def mend(self) -> None:
        self.is_up = True


class _Relay(BaseRequestHandler):
    server: Link

    def handle(self) -> None:
        self.server.connections.add(self.request)
        with suppress(OSError), socket.create_connection(self.server.broker) as broker:
            Thread(target=self._copy, args=(broker, self.request), daemon=True).start()
            self._copy(self.request, broker)
        self.server.connections.discard(self.request)

    def _copy(self, source: socket.socket, target: socket.socket) -> None:
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            while self.server.is_up and (data := source.recv(65536)):
                target.sendall(data)
                self.server.carried += len(data) * (source is self.request)
        _hang_up(target)


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)

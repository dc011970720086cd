"""From the database's outgoing events to `sightings.<farm>`."""

from collections.abc import Sequence
from threading import Thread

from kafka import KafkaProducer

from herdmark.herd import events
from herdmark.stores.forms import Stores
from herdmark.stores.tables import Event
from herdmark_services.common.broker import Broker, Letter, topic
from herdmark_services.common.service import Service


class Announcer(Thread):
    def __init__(self, stores: Stores, broker: Broker, producer: KafkaProducer, service: Service) -> None:
        super().__init__(daemon=True)
        self._stores, self._broker, self._producer, self._service = stores, broker, producer, service
        self.farms: dict[int, str] = {}  # that this member reads: their ids on the platform, by row

    def run(self) -> None:
        relayed = 0
        while not self._service.stopping.wait(0 if relayed == events.BATCH else 0.5):
            relayed = 0
            with self._service.attempt("announce"):
                relayed = self._relay(self.farms)

    def _relay(self, farms: dict[int, str]) -> int:
        def send(waiting: Sequence[Event]) -> None:
            letters = (
                Letter(topic("sightings", farms[e.farm_id]), e.camera.encode(), e.body.encode())
                for e in waiting
            )
            self._broker.deliver(self._producer, letters)

        return events.relay(self._stores, farms.keys(), send)

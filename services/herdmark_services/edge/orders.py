"""Masks and rates that were set in the console. They are kept, so that they hold when the link is down."""

from contextlib import closing, suppress
from threading import Event

from kafka import TopicPartition

from herdmark.errors import HerdmarkError, UnavailableError
from herdmark_services.common.broker import topic
from herdmark_services.common.edge_file import EdgeFile
from herdmark_services.common.messages import Obeyed, Order, unpack
from herdmark_services.common.service import Service
from herdmark_services.edge.feed import Feed
from herdmark_services.edge.spool import Spool

RETRY_S = 5.0


class Orders:
    def __init__(self, edge: EdgeFile, feeds: list[Feed], spool: Spool, service: Service) -> None:
        self._edge, self._spool, self._service = edge, spool, service
        self._feeds = {feed.camera.name: feed for feed in feeds}
        self.all_read = Event()
        for name, feed in self._feeds.items():
            if saved := spool.mark(f"order {name}"):
                feed.obey(Order.model_validate_json(saved))

    def follow(self) -> None:
        while not self._service.stopping.is_set():
            with suppress(UnavailableError):  # The uplink says so.
                self._read()
            self._service.stopping.wait(RETRY_S)

    def _read(self) -> None:
        """From the start. A camera's last holds, whatever its revision, since a restore sets those back."""
        with (
            self._edge.kafka.reached(),
            closing(self._edge.kafka.consumer(fetch_max_wait_ms=2000)) as consumer,
        ):
            consumer.assign([partition := TopicPartition(topic("orders", self._edge.farm), 0)])
            end, last = consumer.end_offsets([partition])[partition], dict[str, Order]()
            while not self._service.stopping.is_set():
                for record in consumer.poll(300).get(partition, []):
                    with suppress(HerdmarkError):  # One from a newer herdmark stays pending.
                        if isinstance(order := unpack(record.value or b""), Order):
                            last[order.camera] = order
                if (consumer.position(partition) or 0) >= end:
                    while last:
                        self._obey(last.popitem()[1])
                    self.all_read.set()

    def _obey(self, order: Order) -> None:
        if feed := self._feeds.get(order.camera):
            feed.obey(order)
            saving = (f"order {order.camera}", order.model_dump_json())
            self._spool.add(
                Obeyed(camera=order.camera, revision=order.revision), self._spool.epoch, mark=saving
            )

"""Masks and rates that were set in the console. They are kept, so that they hold when the link is down."""

from contextlib import closing, suppress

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
        for name, feed in self._feeds.items():
            if saved := spool.mark(f"order {name}"):
                feed.obey(Order.model_validate_json(saved))

    def follow(self) -> None:
        while not self._service.stopping.is_set():
            with suppress(UnavailableError):  # The uplink says so.
                self._read()
            self._service.stopping.wait(RETRY_S)

    def _read(self) -> None:
        """From the start: the topic keeps each camera's last."""
        with (
            self._edge.kafka.reached(),
            closing(self._edge.kafka.consumer(fetch_max_wait_ms=2000)) as consumer,
        ):
            consumer.assign([TopicPartition(topic("orders", self._edge.farm), 0)])
            while not self._service.stopping.is_set():
                for record in (record for records in consumer.poll(300).values() for record in records):
                    with suppress(HerdmarkError):  # One from a newer herdmark stays pending.
                        self._obey(unpack(record.value or b""))

    def _obey(self, order: object) -> None:
        if (
            isinstance(order, Order)
            and (feed := self._feeds.get(order.camera))
            and order.revision > feed.revision
        ):
            feed.obey(order)
            saving = (f"order {order.camera}", order.model_dump_json())
            self._spool.add(
                Obeyed(camera=order.camera, revision=order.revision), self._spool.epoch, mark=saving
            )

"""From the spool to Kafka: live messages at once, and the backlog with what the budget has left."""

import time
from threading import Event

from kafka import KafkaProducer
from prometheus_client import Counter, Gauge

from herdmark.errors import UnavailableError
from herdmark_services.common.broker import Kind, topic
from herdmark_services.common.edge_file import EdgeFile
from herdmark_services.common.messages import MAX_JPEG, Frame, Hello, unpack
from herdmark_services.common.service import Service, log
from herdmark_services.edge.budget import Budget
from herdmark_services.edge.clock import Clock
from herdmark_services.edge.spool import Spool, Waiting

LIVE_S = 10.0  # What has waited longer is no longer live.
SLOW_S = 2.0
PATIENCE_S = 15
LONGEST_BACKOFF_S = 10.0
SENT = Counter("herdmark_edge_sent_bytes", "Acknowledged by Kafka", ["lane"])
LINK = Gauge("herdmark_edge_link_up", "1 while Kafka acknowledges")


class Uplink:
    def __init__(self, edge: EdgeFile, spool: Spool, clock: Clock, budget: Budget, service: Service) -> None:
        self._farm, self._broker = edge.farm, edge.kafka
        self._spool, self._clock, self._budget, self._service = spool, clock, budget, service
        self.tried, self._patience_s = Event(), PATIENCE_S

    def run(self) -> None:
        backoff_s = 0.5
        while not self._service.stopping.is_set():
            with self._service.attempt("link"), self._broker.reached():
                # The slower the link has proved, the longer the largest picture is given to get through.
                self._patience_s = round(PATIENCE_S + MAX_JPEG / self._budget.rate)
                producer = self._broker.producer(self._patience_s)
                try:
                    self._send(producer, [Waiting(0, "", Hello().pack())], [])
                    backoff_s = 0.5
                    self._carry(producer)
                finally:
                    self._spool.epoch = None
                    LINK.set(0)
                    producer.close(0)
            self.tried.set()
            self._service.stopping.wait(backoff_s)
            backoff_s = min(2 * backoff_s, LONGEST_BACKOFF_S)

    def _carry(self, producer: KafkaProducer) -> None:
        spool, budget = self._spool, self._budget
        spool.begin_epoch()
        LINK.set(1)
        self._service.report("link", None)
        self.tried.set()
        credit, before = 0.0, time.monotonic()
        while not self._service.stopping.is_set():
            elapsed_s, before = time.monotonic() - before, time.monotonic()
            credit = min(credit + elapsed_s * budget.rate, 0.5 * budget.rate)
            budget.recover(min(elapsed_s, 1))
            spool.report_losses()
            if spool.live_wait_s() > LIVE_S:
                spool.begin_epoch()
            live = spool.live(SLOW_S * budget.rate)
            late = spool.backlog(credit - _size(live))
            if not live and not late:
                self._service.stopping.wait(0.05)
                continue
            size = _size(live + late)
            credit -= size
            try:
                self._send(producer, live, late)
            finally:
                if time.monotonic() - before > SLOW_S + size / budget.rate:
                    budget.slow_down()
            spool.remove(live + late)

    def _send(self, producer: KafkaProducer, live: list[Waiting], late: list[Waiting]) -> None:
        messages = [(_lane(m, "frames"), m) for m in live] + [(_lane(m, "backlog"), m) for m in late]
        sent_at = time.monotonic()
        receipts = [producer.send(topic(lane, self._farm), m.body, m.camera.encode()) for lane, m in messages]
        for receipt, (lane, message) in zip(receipts, messages, strict=True):
            while not receipt.is_done:
                if time.monotonic() - sent_at > self._patience_s or self._service.stopping.wait(0.005):
                    raise UnavailableError(f"Kafka at {self._broker.servers}: no receipt")
            stamp_ms = receipt.get().timestamp
            SENT.labels(lane).inc(len(message.body))
        era, is_first = self._clock.era, not self._clock.checked
        if error := self._clock.check(stamp_ms / 1000, sent_at, time.monotonic()):
            log.warning("clock set by Kafka's", seconds=round(error, 1))
            if is_first:  # Later errors are drift, which was smaller the further back one looks.
                self._spool.correct(era.id, error)


def _lane(waiting: Waiting, usual: Kind) -> Kind:
    return "depth" if isinstance(message := unpack(waiting.body), Frame) and message.depth else usual


def _size(messages: list[Waiting]) -> int:
    return sum(len(message.body) for message in messages)

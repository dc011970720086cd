"""Messages that could not be processed. They wait in `dead.<farm>` until replayed or expired."""

from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from typing import NamedTuple

from kafka import TopicPartition

from herdmark.errors import UnavailableError
from herdmark_services.common.broker import Broker, Letter, topic

MAX_KEY = 400


class DeadLetter(NamedTuple):
    offset: int
    time: datetime
    origin: str  # topic, partition and offset
    reason: str
    key: bytes | None
    value: bytes


def addressed(farm: str, key: bytes | None, value: bytes, origin: str, reason: str) -> Letter:
    headers = [("origin", origin.encode()), ("reason", reason[:500].encode(errors="replace"))]
    return Letter(topic("dead", farm), key and key[:MAX_KEY], value, headers)


def waiting(broker: Broker, farm: str) -> Iterator[DeadLetter]:
    """Those that were there when it was called. One that was filed twice, around a crash, comes once."""
    partition, origins = TopicPartition(topic("dead", farm), 0), set()
    with broker.reached(), closing(broker.consumer()) as consumer:
        consumer.assign([partition])
        end = consumer.end_offsets([partition])[partition]
        while consumer.position(partition, 30_000) < end:
            if not (records := consumer.poll(30_000).get(partition)):
                raise UnavailableError(f"Kafka at {broker.servers}: no answer")
            for record in records:
                origin, reason = (value.decode() for _, value in record.headers)
                if record.offset < end and origin not in origins:
                    origins.add(origin)
                    time = datetime.fromtimestamp(record.timestamp / 1000, UTC)
                    yield DeadLetter(record.offset, time, origin, reason, record.key, record.value)


def replay(broker: Broker, farm: str) -> int:
    """Sends them to the backlog, and only then deletes them. What fails again comes back."""
    count, last = 0, None
    with broker.admin() as admin, closing(broker.producer()) as producer:
        for last in waiting(broker, farm):
            broker.deliver(producer, [Letter(topic("backlog", farm), last.key, last.value)])
            count += 1
        if last:
            admin.delete_records({TopicPartition(topic("dead", farm), 0): last.offset + 1})
    return count

"""The consumer: records become entries in lines, and an offset is committed once all before it are done."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from kafka import OffsetAndMetadata, TopicPartition

from herdmark.errors import HerdmarkError
from herdmark_services.common.broker import LANES, Broker, topic
from herdmark_services.common.messages import unpack
from herdmark_services.ingest.assignor import EvenAssignor
from herdmark_services.ingest.lines import Entry, Expired, Line

GROUP = "herdmark.ingest"
FUTURE_S = 600
BUFFER = {"frames": 16_000_000, "backlog": 2_000_000, "depth": 2_000_000}  # bytes held of a partition
ENTRY_BYTES = 4000
TIMEOUT_MS = 3000
SESSION_MS = 10_000  # how long the partitions of a killed member lie idle


@dataclass
class Partition:
    next_offset: int
    committed: int
    last_time: datetime | None  # at which the last message done with was captured
    lines: dict[str | None, Line] = field(default_factory=dict)
    held: int = 0

    @property
    def oldest(self) -> Entry | None:
        heads = (line.entries[0] for line in self.lines.values() if line.entries)
        return min(heads, key=lambda entry: entry.offset, default=None)

    @property
    def done_until(self) -> int:
        return self.oldest.offset if self.oldest else self.next_offset


class Intake:
    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self.partitions: dict[TopicPartition, Partition] = {}
        self._topics: set[str] = set()
        with broker.reached():
            self._consumer = broker.consumer(
                group_id=GROUP,
                partition_assignment_strategy=[EvenAssignor],
                session_timeout_ms=SESSION_MS,
                heartbeat_interval_ms=1000,
                metadata_max_age_ms=30_000,
                fetch_max_wait_ms=200,
                allow_auto_create_topics=False,
            )

    @property
    def lines(self) -> list[Line]:
        return [line for partition in self.partitions.values() for line in partition.lines.values()]

    @property
    def farms(self) -> set[str]:
        """Of which this member has a partition."""
        return {partition.topic.partition(".")[2] for partition in self._consumer.assignment()}

    def follow(self, farms: Iterable[str]) -> None:
        topics = {topic(lane, farm) for farm in farms for lane in LANES}
        if topics != self._topics:
            self._topics = topics
            self._consumer.subscribe(sorted(topics)) if topics else self._consumer.unsubscribe()

    def receive(self, wait_s: float) -> None:
        consumer = self._consumer
        if not self._topics:
            self.partitions = {}
            time.sleep(wait_s)
            return
        with self._broker.reached():
            self._finish_rebalance()
            unread = dict(consumer.poll(round(1000 * wait_s)))
            assigned = consumer.assignment()
            # What waited in a partition that was taken away is read again by its new owner.
            self.partitions = {
                name: p
                for name, p in self.partitions.items()
                if name in assigned and name.topic in self._topics
            }
            try:
                for name in list(unread):
                    self._line_up(name, unread[name])
                    del unread[name]
            finally:
                for name, records in unread.items():
                    consumer.seek(name, records[0].offset)
            full = {
                name for name, p in self.partitions.items() if p.held > BUFFER[name.topic.partition(".")[0]]
            }
            paused = consumer.paused()
            consumer.pause(*(full - paused))
            consumer.resume(*(paused - full))

    def done(self, line: Line, entry: Entry) -> None:
        partition = self._partition_of(line)
        line.entries.remove(entry)
        partition.held -= ENTRY_BYTES + len(entry.value)
        if not entry.fault and entry.message and not isinstance(entry.message, Expired):
            partition.last_time = entry.message.time or partition.last_time
        if not line.entries:
            del partition.lines[line.camera]

    def skip(self, line: Line, entry: Entry) -> None:
        self._partition_of(line).held -= len(entry.value)
        entry.skip()

    def commit(self) -> None:
        moved = {name: p for name, p in self.partitions.items() if p.done_until != p.committed}
        offsets = {
            name: OffsetAndMetadata(p.done_until, p.last_time.isoformat() if p.last_time else "")
            for name, p in moved.items()
        }
        if offsets:
            with self._broker.reached():
                self._consumer.commit(offsets, TIMEOUT_MS)
        for name, partition in moved.items():
            partition.committed = offsets[name].offset

    def lags(self) -> Iterator[tuple[TopicPartition, int, float]]:
        """For each partition, the messages not yet done with, and how long the oldest has waited."""
        for name, partition in self.partitions.items():
            behind = max(0, (self._consumer.highwater(name) or 0) - partition.done_until)
            yield name, behind, time.time() - partition.oldest.appended if partition.oldest else 0.0

    def close(self) -> None:
        self._consumer.close(timeout_ms=TIMEOUT_MS)

    def _finish_rebalance(self) -> None:
        """kafka-python drops a rebalance that outlasts one poll, and can then stay outside the group."""
        coordinator = self._consumer._coordinator
        if coordinator.rejoining or coordinator.need_rejoin():
            coordinator.request_rejoin()
            coordinator.ensure_active_group(SESSION_MS + TIMEOUT_MS)

    def _partition_of(self, line: Line) -> Partition:
        return self.partitions[TopicPartition(f"{line.lane}.{line.farm}", line.partition)]

    def _line_up(self, name: TopicPartition, records: list[Any]) -> None:
        entries = [_entry(record) for record in records]
        partition = self.partitions.get(name)
        if partition is None or entries[0].offset != partition.next_offset:
            partition = self._take_up(name, entries[0].offset)
            if (lost := entries[0].offset - partition.next_offset) > 0:
                messages = (entry.message for entry in entries if not entry.fault)
                end = next((m.time for m in messages if m and not isinstance(m, Expired) and m.time), None)
                expired = Expired(lost, partition.last_time, end)
                entries.insert(0, Entry(partition.next_offset, entries[0].appended, expired))
        lane, _, farm = name.topic.partition(".")
        for entry in entries:
            camera = None if entry.fault else getattr(entry.message, "camera", None)
            partition.lines.setdefault(camera, Line(farm, lane, name.partition, camera)).entries.append(entry)
            partition.held += ENTRY_BYTES + len(entry.value)
        partition.next_offset = entries[-1].offset + 1

    def _take_up(self, name: TopicPartition, offset: int) -> Partition:
        """After a rebalance, or where Kafka has jumped ahead because messages expired."""
        committed = self._consumer.committed(name, metadata=True, timeout_ms=TIMEOUT_MS) or OffsetAndMetadata(
            0
        )
        known = self.partitions.get(name)
        if known is None or not committed.offset <= known.next_offset <= offset:
            last_time = datetime.fromisoformat(committed.metadata) if committed.metadata else None
            self.partitions[name] = Partition(min(committed.offset, offset), committed.offset, last_time)
        return self.partitions[name]


def _entry(record: Any) -> Entry:
    entry = Entry(record.offset, record.timestamp / 1000, key=record.key, value=record.value or b"")
    try:
        entry.message = message = unpack(entry.value)
    except HerdmarkError as error:
        entry.fault = str(error)
        return entry
    if message.time and message.time.timestamp() > entry.appended + FUTURE_S:
        entry.fault = f"its time, {message.time:%Y-%m-%d %H:%M} UTC, lay in the future"
    return entry

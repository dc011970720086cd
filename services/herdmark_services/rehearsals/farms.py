"""Farms for a throwaway platform."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import cycle, islice
from pathlib import Path

from kafka import TopicPartition

from herdmark.frames.writer import VideoWriter
from herdmark.herd.events import SightingEvent
from herdmark.herd.farm import Farm
from herdmark.sim.clip import Clip
from herdmark.weights import default_weights
from herdmark_services.common import farms
from herdmark_services.common.broker import Broker, topic
from herdmark_services.common.edge_file import EdgeFile
from herdmark_services.common.settings import Settings
from herdmark_services.local.processes import Daemon
from herdmark_services.local.servers import herdmark


def add_farm(settings: Settings, name: str, stand_in: bool) -> tuple[Farm, EdgeFile]:
    """With a `stand_in`, the untaught student, which knows simulated pens, takes the slow teacher's place."""
    farm = farms.add(settings, name, name, "UTC")
    if stand_in:
        with farm.writing() as books:
            books.row.models = farm.models | {
                "segment": farm.objects.put("models", default_weights("student"))
            }
    return farm, farms.credentials(settings, farm)


def record_to_and_fro(clip: Clip, path: Path, seconds: int) -> None:
    """A long video at the cost of a short one."""
    pictures = [rendering.picture for rendering in clip.renderings()]
    with VideoWriter(path, clip.fps) as video:
        for frame, picture in enumerate(islice(cycle(pictures + pictures[-2:0:-1]), seconds * clip.fps)):
            video.add(picture, frame / clip.fps)


class Box:
    """`herdmark edge`, in a process of its own."""

    def __init__(self, settings: Settings, edge: EdgeFile) -> None:
        path = settings.platform / f"{edge.farm}.toml"
        path.write_text(edge.text(), encoding="utf-8")
        self.daemon = Daemon(f"edge-{edge.farm}", settings.platform)
        self.launch = herdmark(settings, "edge", path)

    def start(self) -> None:
        self.daemon.start(self.launch)

    @contextmanager
    def running(self) -> Iterator[Daemon]:
        self.start()
        try:
            yield self.daemon
        finally:
            self.daemon.stop()


def values_in(broker: Broker, name: str) -> Iterator[bytes]:
    """All that the topic holds now."""
    with broker.reached(), closing(broker.consumer()) as consumer:
        partitions = [TopicPartition(name, number) for number in consumer.partitions_for_topic(name)]
        consumer.assign(partitions)
        ends = consumer.end_offsets(partitions)
        while any(consumer.position(partition) < end for partition, end in ends.items()):
            yield from (record.value for records in consumer.poll(500).values() for record in records)


def announced(edge: EdgeFile) -> dict[str, SightingEvent]:
    """Read as the farm would, with its own credentials."""
    events = map(SightingEvent.model_validate_json, values_in(edge.kafka, topic("sightings", edge.farm)))
    return {event.id: event for event in events}

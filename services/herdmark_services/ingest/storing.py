"""One message, one transaction."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from herdmark.frames.depth import Depth
from herdmark.frames.picture import size_of
from herdmark.herd import cameras, gaps, students
from herdmark.herd.farm import Books, Farm
from herdmark.pipeline import live
from herdmark.pipeline.following import Outlook
from herdmark.stores.codecs import pack_jpeg
from herdmark.stores.tables import Camera
from herdmark.vision.detections import Detections
from herdmark_services.common.arrivals import arrival_of
from herdmark_services.common.messages import Frame, Gap, Obeyed
from herdmark_services.common.service import log
from herdmark_services.ingest import metrics
from herdmark_services.ingest.lines import Entry, Expired, Line


@dataclass(frozen=True)
class Brief:
    """For a camera's student. It saves a read of the database, and a stale one costs only some embeddings."""

    after: live.Arrival
    student: str
    is_audit_due: bool
    outlook: Outlook

    @classmethod
    def of(cls, camera: Camera, after: live.Arrival, outlook: Outlook) -> Self | None:
        return cls(after, camera.student, students.is_audit_due(camera), outlook) if camera.student else None

    def precedes(self, arrival: live.Arrival) -> bool:
        is_same_run = (self.after.stream, self.after.settings) == (arrival.stream, arrival.settings)
        return is_same_run and self.after.moment.sequence < arrival.moment.sequence


def store(farm: Farm, line: Line, entry: Entry, crop_quota: int) -> Brief | None:
    """After a picture, what the camera's next needs to know."""
    match message := entry.message:
        case Frame():
            detections = entry.seen.result() if entry.seen else None
            with metrics.STAGE.labels("store").time(), farm.writing() as books:
                outcome, named, brief = _store_frame(
                    books, arrival_of(message, line.lane), detections, message, crop_quota
                )
            metrics.FRAMES.labels(line.farm, message.camera, line.lane, outcome).inc()
            for is_named in named:
                metrics.SIGHTINGS.labels(line.farm, message.camera, "yes" if is_named else "no").inc()
            return brief
        case Gap():
            with farm.writing() as books:
                cameras.camera_named(books, message.camera)
                gaps.note(
                    books,
                    f"edge/{message.key}",
                    message.camera,
                    message.cause,
                    message.start,
                    message.end,
                    message.frames,
                )
        case Obeyed():
            with farm.writing() as books:
                camera = cameras.camera_named(books, message.camera)
                camera.confirmed = max(camera.confirmed, min(message.revision, camera.revision))
        case Expired():
            with farm.writing() as books:
                key = f"expired/{line.lane}/{line.partition}/{entry.offset}"
                gaps.note(books, key, None, "expired", message.start, message.end, message.count)
            metrics.EXPIRED.labels(line.farm).inc(message.count)
            log.error("messages expired unread", farm=line.farm, lane=line.lane, count=message.count)
    return None


def _store_frame(
    books: Books, arrival: live.Arrival, detections: Detections | None, frame: Frame, crop_quota: int
) -> tuple[str, list[bool], Brief | None]:
    """The outcome, and for each sighting whether it has a name."""
    if live.is_stored(books, arrival):
        return "duplicate", [], None
    if frame.since is not None:
        live.record_unchanged(books, arrival, frame.since)
        return "unchanged", [], None
    if detections is None:
        live.record_skipped(books, arrival)
        return "skipped", [], None
    camera = cameras.camera_named(books, frame.camera)
    if data := frame.jpeg or (frame.depth and frame.depth.png):
        width, height = size_of(data)
        camera.height, camera.width = round(height * frame.width / width), frame.width
    stored = live.record_picture(books, camera, arrival, detections, crop_quota, _shown(frame))
    named = [track.animal_id is not None for track in stored.tracks.values()]
    return "doubtful" if detections.doubtful else "picture", named, Brief.of(camera, arrival, stored.outlook)


def _shown(frame: Frame) -> Callable[[], bytes] | None:
    if jpeg := frame.jpeg:
        return lambda: jpeg
    if (depth := frame.depth) and depth.png:
        return lambda: pack_jpeg(Depth.of_png(depth.png, depth.lens).picture)
    return None

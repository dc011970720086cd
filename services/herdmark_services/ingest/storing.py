"""One message, one transaction."""

import io
from collections.abc import Callable

from PIL import Image

from herdmark.frames.depth import Depth
from herdmark.herd import cameras, gaps
from herdmark.herd.farm import Books, Farm
from herdmark.pipeline import live
from herdmark.stores.codecs import pack_jpeg
from herdmark.vision.detections import Detections
from herdmark_services.common.arrivals import arrival_of
from herdmark_services.common.messages import Frame, Gap, Obeyed
from herdmark_services.common.service import log
from herdmark_services.ingest import metrics
from herdmark_services.ingest.lines import Entry, Expired, Line


def size_of(picture: bytes) -> tuple[int, int]:
    return Image.open(io.BytesIO(picture)).size


def store(farm: Farm, line: Line, entry: Entry, crop_quota: int) -> None:
    match message := entry.message:
        case Frame():
            detections = entry.seen.result() if entry.seen else None
            with metrics.STAGE.labels("store").time(), farm.writing() as books:
                outcome, named = _store_frame(
                    books, arrival_of(message, line.lane), detections, message, crop_quota
                )
            metrics.FRAMES.labels(line.farm, message.camera, line.lane, outcome).inc()
            for is_named in named:
                metrics.SIGHTINGS.labels(line.farm, message.camera, "yes" if is_named else "no").inc()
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


def _store_frame(
    books: Books, arrival: live.Arrival, detections: Detections | None, frame: Frame, crop_quota: int
) -> tuple[str, list[bool]]:
    """The outcome, and for each sighting whether it has a name."""
    if live.is_stored(books, arrival):
        return "duplicate", []
    if frame.since is not None:
        live.record_unchanged(books, arrival, frame.since)
        return "unchanged", []
    if detections is None:
        live.record_skipped(books, arrival)
        return "skipped", []
    camera = cameras.camera_named(books, frame.camera)
    if data := frame.jpeg or (frame.depth and frame.depth.png):
        width, height = size_of(data)
        camera.height, camera.width = round(height * frame.width / width), frame.width
    tracks = live.record_picture(books, camera, arrival, detections, crop_quota, _shown(frame))
    return "doubtful" if detections.doubtful else "picture", [track.animal_id is not None for track in tracks]


def _shown(frame: Frame) -> Callable[[], bytes] | None:
    if jpeg := frame.jpeg:
        return lambda: jpeg
    if (depth := frame.depth) and depth.png:
        return lambda: pack_jpeg(Depth.of_png(depth.png, depth.lens).picture)
    return None

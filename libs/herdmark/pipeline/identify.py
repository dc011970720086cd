"""Running the user's files through the flow."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

from herdmark.frames.depth_camera import UNDESCRIBED, DepthCamera
from herdmark.frames.depth_files import DepthStill, open_depth
from herdmark.frames.files import (
    DEPTH_FILES,
    PICTURES,
    RECORDINGS,
    VIDEOS,
    digest_of,
    expanded,
    is_picture,
    printable,
)
from herdmark.frames.frame import Frame, Moment
from herdmark.frames.pen_mask import Blind, PenMask
from herdmark.frames.picture import Still
from herdmark.frames.realsense import EVERY_FRAME, Recording
from herdmark.frames.video import Video
from herdmark.herd import cameras, streams, students
from herdmark.herd.farm import Books, Farm, ModelChangedError
from herdmark.labels.taught import Agreement
from herdmark.pipeline import flow, following
from herdmark.pipeline.stages import Stages, perceive
from herdmark.stores.codecs import pack_jpeg
from herdmark.stores.tables import Stream
from herdmark.vision.cutout import shrunk
from herdmark.vision.detections import Detections

LONG_VIDEO = 400  # frames. The teacher would take about twice as long over them as distilling a student does.


@dataclass(frozen=True)
class Options:
    fps: float | None = None  # By default, one frame a second of video, and every frame of depth.
    camera: str = "default"
    mask: Blind | None = None
    start: datetime | None = None
    crop_quota: int = 0  # bytes that the farm may keep for training
    skipping: bool = True  # of settled tracks' embeddings


@dataclass
class Source:
    name: str
    reader: Video | Still | Recording | DepthStill
    stream_id: int | None = None  # once its turn has come
    damage: str | None = None
    replaces: bool = False  # an earlier reading under other settings

    @cached_property
    def digest(self) -> str:
        return digest_of(self.reader.path)

    @property
    def is_depth(self) -> bool:
        return isinstance(self.reader, Recording | DepthStill)

    def is_long(self, fps: float | None) -> bool:
        return isinstance(self.reader, Video) and self.reader.duration_s * self.rate(fps) >= LONG_VIDEO

    def rate(self, fps: float | None) -> float:
        return fps or (EVERY_FRAME if self.is_depth else 1.0)


def sources_in(
    inputs: list[Path], mask: PenMask | None = None, depth: DepthCamera | None = None
) -> list[Source]:
    """Opens every file, so that a bad one stops the run before anything is stored.

    If a `depth` camera is given, every file is read as depth.
    """
    suffixes = DEPTH_FILES if depth else PICTURES | VIDEOS | RECORDINGS
    by_file = {path.resolve(): path for path in expanded(inputs, suffixes)}
    paths = [
        path for file, path in by_file.items() if not mask or file != mask.path.resolve() or len(by_file) == 1
    ]
    uses = Counter(path.name for path in paths)
    sources = []
    for path in paths:
        reader = _opened(path, depth)
        if mask:
            mask.require_fit(path, reader.shape)
        sources.append(Source(printable(path.name if uses[path.name] == 1 else path), reader))
    return sources


def _opened(path: Path, depth: DepthCamera | None) -> Video | Still | Recording | DepthStill:
    if depth or path.suffix.lower() in DEPTH_FILES - PICTURES:
        return open_depth(path, depth or UNDESCRIBED)
    return Still(path) if is_picture(path) else Video(path)


def identify(farm: Farm, stages: Stages, source: Source, options: Options) -> Iterator[Moment]:
    """Yields each moment once it is stored. What an earlier run stored is not worked out again."""
    reader, _ = source.reader, source.digest  # It is read before the farm is locked.
    if source.is_depth:
        farm.adopt("dorsal")
    with farm.writing() as books:
        stream = stream_of(books, source, options)
        if options.start:
            streams.redate(books, stream, options.start)
        camera = cameras.camera_named(books, options.camera)
        camera.height, camera.width = reader.shape
    source.stream_id, source.damage, source.replaces = stream.id, stream.damage, not stream.counts
    if stream.finished_revision is None:
        for frame in reader.frames(source.rate(options.fps)):
            if frame.moment.sequence > stream.position:
                try:
                    _take(farm, stages, stream, frame, options)
                except ModelChangedError:  # The stages have the new one now.
                    _take(farm, stages, stream, frame, options)
            yield frame.moment
        source.damage = reader.damage
    flow.finish(farm, stream.id, source.damage)


def stream_of(books: Books, source: Source, options: Options) -> Stream:
    reader, mask = source.reader, options.mask
    still = isinstance(reader, Still | DepthStill)
    settings = f"fps={0 if still else source.rate(options.fps):g} mask={mask.digest if mask else 'none'}"
    if isinstance(reader, DepthStill):
        settings += f" depth={reader.camera.model_dump_json()}"
    return streams.open_stream(
        books, source.digest, options.camera, settings, source.name, still, reader.started_at
    )


def _take(farm: Farm, stages: Stages, stream: Stream, frame: Frame, options: Options) -> None:
    picture = options.mask.apply(frame.picture) if options.mask else frame.picture
    if frame.depth:
        seen = stages.backs(options.mask.apply_to_depth(frame.depth) if options.mask else frame.depth)
    else:
        seen = _seen(farm, stages, stream, replace(frame, picture=picture), options.skipping)
    flow.record(
        farm, stream.id, frame.moment, seen, options.crop_quota, lambda: pack_jpeg(shrunk(picture, 1280))
    )


def _seen(farm: Farm, stages: Stages, stream: Stream, frame: Frame, skipping: bool) -> Detections:
    """By the camera's student, if it has one that knows this view."""
    with farm.reading() as books:
        camera = cameras.camera_named(books, stream.camera)
        tracks = following.open_tracks(books, stream) if camera.student and skipping else []
        expected = following.Outlook.of(tracks).expected(frame.moment.offset_s)
    if not camera.student or (seen := stages.watch(camera.student, frame.picture, expected)) is None:
        return perceive(stages, frame.picture)
    if students.is_audit_due(camera):
        taught = stages.segment(frame.picture)
        found = Agreement.between(seen.sure_boxes, taught.sure_boxes)
        with farm.writing() as books:
            students.audit(
                cameras.camera_named(books, stream.camera),
                camera.student,
                found.f1,
                found.boxes,
                taught.doubtful,
            )
    return seen

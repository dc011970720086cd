"""Running the user's files through the flow."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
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
from herdmark.herd import cameras, streams
from herdmark.herd.farm import Farm, ModelChangedError
from herdmark.pipeline import flow
from herdmark.pipeline.stages import Stages, perceive
from herdmark.stores.codecs import pack_jpeg
from herdmark.vision.cutout import shrunk
from herdmark.vision.detections import Detections


@dataclass(frozen=True)
class Options:
    fps: float | None = None  # By default, one frame a second of video, and every frame of depth.
    camera: str = "default"
    mask: Blind | None = None
    start: datetime | None = None
    crop_quota: int = 0  # bytes that the farm may keep for training


@dataclass
class Source:
    name: str
    reader: Video | Still | Recording | DepthStill
    stream_id: int | None = None  # once its turn has come
    damage: str | None = None
    replaces: bool = False  # an earlier reading under other settings

    @property
    def is_depth(self) -> bool:
        return isinstance(self.reader, Recording | DepthStill)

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
    reader, mask = source.reader, options.mask
    still, fps = isinstance(reader, Still | DepthStill), source.rate(options.fps)
    content = digest_of(reader.path)
    settings = f"fps={0 if still else fps:g} mask={mask.digest if mask else 'none'}"
    if isinstance(reader, DepthStill):
        settings += f" depth={reader.camera.model_dump_json()}"
    if source.is_depth:
        farm.adopt("dorsal")
    with farm.writing() as books:
        stream = streams.open_stream(
            books, content, options.camera, settings, source.name, still, reader.started_at
        )
        if options.start:
            streams.redate(books, stream, options.start)
        cameras.note_size(books, options.camera, *reader.shape)
    source.stream_id, source.damage, source.replaces = stream.id, stream.damage, not stream.counts
    if stream.finished_revision is None:
        for frame in reader.frames(fps):
            if frame.moment.sequence > stream.position:
                try:
                    flow.record(farm, stream.id, frame.moment, _seen(stages, frame, mask), options.crop_quota)
                except ModelChangedError:  # The stages have the new one now.
                    flow.record(farm, stream.id, frame.moment, _seen(stages, frame, mask), options.crop_quota)
                with farm.writing() as books:
                    cameras.show(books, stream, frame.moment.sequence, partial(_as_shown, frame, mask))
            yield frame.moment
        source.damage = reader.damage
    flow.finish(farm, stream.id, source.damage)


def _seen(stages: Stages, frame: Frame, mask: Blind | None) -> Detections:
    if frame.depth:
        return stages.backs(mask.apply_to_depth(frame.depth) if mask else frame.depth)
    return perceive(stages, mask.apply(frame.picture) if mask else frame.picture)


def _as_shown(frame: Frame, mask: Blind | None) -> bytes:
    return pack_jpeg(shrunk(mask.apply(frame.picture) if mask else frame.picture, 1280))

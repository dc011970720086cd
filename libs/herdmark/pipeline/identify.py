"""Running the user's files through the flow."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from herdmark.frames.files import PICTURES, VIDEOS, digest_of, expanded, is_picture, printable
from herdmark.frames.frame import Moment
from herdmark.frames.pen_mask import PenMask
from herdmark.frames.picture import Still
from herdmark.frames.video import Video
from herdmark.herd import streams
from herdmark.herd.farm import Farm, ModelChangedError
from herdmark.pipeline import flow
from herdmark.pipeline.stages import Stages, perceive


@dataclass(frozen=True)
class Options:
    fps: float = 1.0
    camera: str = "default"
    mask: PenMask | None = None
    start: datetime | None = None
    crop_quota: int = 0  # bytes that the farm may keep for training


@dataclass
class Source:
    name: str
    reader: Video | Still
    stream_id: int | None = None  # once its turn has come
    damage: str | None = None
    replaces: bool = False  # an earlier reading under other settings


def sources_in(inputs: list[Path], mask: PenMask | None = None) -> list[Source]:
    """Opens every file, so that a bad one stops the run before anything is stored."""
    by_file = {path.resolve(): path for path in expanded(inputs, PICTURES | VIDEOS)}
    paths = [
        path for file, path in by_file.items() if not mask or file != mask.path.resolve() or len(by_file) == 1
    ]
    uses = Counter(path.name for path in paths)
    sources = []
    for path in paths:
        reader = Still(path) if is_picture(path) else Video(path)
        if mask:
            mask.require_fit(path, reader.shape)
        sources.append(Source(printable(path.name if uses[path.name] == 1 else path), reader))
    return sources


def identify(farm: Farm, stages: Stages, source: Source, options: Options) -> Iterator[Moment]:
    """Yields each moment once it is stored. What an earlier run stored is not worked out again."""
    reader, mask = source.reader, options.mask
    still = isinstance(reader, Still)
    content = digest_of(reader.path)
    settings = f"fps={0 if still else options.fps:g} mask={mask.digest if mask else 'none'}"
    with farm.writing() as books:
        stream = streams.open_stream(
            books, content, options.camera, settings, source.name, still, reader.started_at
        )
        stream.started_at = options.start or stream.started_at
    source.stream_id, source.damage, source.replaces = stream.id, stream.damage, not stream.counts
    if stream.finished_revision is None:
        for frame in reader.frames(options.fps):
            if frame.moment.sequence > stream.position:
                picture = mask.apply(frame.picture) if mask else frame.picture
                try:
                    flow.record(farm, stream.id, frame.moment, perceive(stages, picture), options.crop_quota)
                except ModelChangedError:  # The stages have the new one now.
                    flow.record(farm, stream.id, frame.moment, perceive(stages, picture), options.crop_quota)
            yield frame.moment
        source.damage = reader.damage
    flow.finish(farm, stream.id, source.damage)

"""The folder that a run leaves: sightings.jsonl, the annotated videos and report.html."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count, takewhile
from pathlib import Path

import numpy as np
from sqlalchemy import Integer, cast, func, select
from sqlalchemy.orm import defer

from herdmark.frames.files import ANNOTATED, natural_order, printable
from herdmark.frames.writer import VideoWriter
from herdmark.herd import galleries
from herdmark.herd.farm import Books, Farm
from herdmark.herd.sightings import Sighting, sightings_in
from herdmark.pipeline.identify import Source
from herdmark.pipeline.looks import portrait
from herdmark.report.drawing import annotated, with_sightings
from herdmark.report.pages import page
from herdmark.report.summary import PORTRAITS, Entry, Lane, duration, why_unnamed
from herdmark.stores.codecs import pack_jpeg, unpack_cutout
from herdmark.stores.tables import FrameRow, Stream, Track
from herdmark.vision.cutout import shrunk
from herdmark.vision.detections import box_iou

SMOOTHNESS = 8  # frames of annotated video for each one looked at
MAX_PLAYBACK_FPS = 30
MAX_COVERS = 60
MAX_UNNAMED = 24
UNRELIABLE = 0.2  # of a source's frames


@dataclass
class Reel:
    """What the report shows of one source."""

    name: str
    length_s: float
    started_at: datetime | None
    damage: str | None
    doubtful: float  # the share of its frames on which detection cannot be relied on
    lanes: dict[str | int, Lane] = field(default_factory=dict)
    crowds: Counter[int] = field(default_factory=Counter)  # n → the frames with at least n animals
    cover: bytes | None = None
    video: str | None = None

    @property
    def warning(self) -> str | None:
        if self.doubtful < UNRELIABLE:
            return None
        where = f"in {self.doubtful:.0%} of its frames" if self.length_s else "in this picture"
        return f"detection is unreliable {where}, so animals may be there that are not shown"

    @property
    def most_at_once(self) -> int:
        """In at least three frames, since now and then a cow is found in two pieces."""
        return max((n for n, frames in self.crowds.items() if frames >= min(3, self.crowds[1])), default=0)


@dataclass
class Results:
    farm: str
    interrupted: bool
    entries: dict[str | int, Entry] = field(default_factory=dict)
    reels: list[Reel] = field(default_factory=list)

    @property
    def named(self) -> list[Entry]:
        return sorted(
            (e for e in self.entries.values() if e.animal), key=lambda entry: natural_order(entry.title)
        )

    @property
    def unnamed(self) -> list[Entry]:
        return sorted((e for e in self.entries.values() if not e.animal), key=lambda entry: -entry.sightings)


def write_results(
    farm: Farm,
    sources: list[Source],
    out: Path,
    fps: float | None,
    interrupted: bool,
    on_seconds: Callable[[float], None],
) -> Results:
    """Of whatever has been stored of `sources`. `on_seconds` is told of each stretch of video drawn."""
    results = Results(farm.name, interrupted)
    with farm.reading() as books:
        read = _streams_of(books, sources)
        with (out / "sightings.jsonl").open("w", encoding="utf-8") as lines:
            for source, stream in read:
                lines.writelines(s.model_dump_json() + "\n" for s in sightings_in(books, stream, source.name))
        results.reels = [_added_up(books, source, stream, results) for source, stream in read]
        taken: set[str] = set()
        try:
            for index, ((source, stream), reel) in enumerate(zip(read, results.reels, strict=True)):
                if not stream.still:
                    reel.video = _free_name(source.reader.path, taken)
                    _draw_video(books, source, stream, reel, out / reel.video, source.rate(fps), on_seconds)
                elif index < MAX_COVERS:
                    [frame] = source.reader.frames(1)
                    picture = annotated(frame.picture, list(sightings_in(books, stream)))
                    reel.cover = pack_jpeg(shrunk(picture, 960))
        except KeyboardInterrupt:
            results.interrupted = True
        (out / "report.html").write_text(_page(books, results), encoding="utf-8")
    return results


def _streams_of(books: Books, sources: list[Source]) -> list[tuple[Source, Stream]]:
    """Those of which anything is stored. A copy of a video is left out, or its time would count twice."""
    read: dict[object, tuple[Source, Stream]] = {}
    for source in sources:
        stream = books.session.get_one(Stream, source.stream_id) if source.stream_id else None
        if stream and stream.position >= 0:
            read.setdefault(source.name if stream.still else stream.id, (source, stream))
    return list(read.values())


def _added_up(books: Books, source: Source, stream: Stream, results: Results) -> Reel:
    end = select(func.max(FrameRow.offset_s + FrameRow.duration_s)).where(FrameRow.stream_id == stream.id)
    doubts = select(func.avg(cast(FrameRow.doubtful, Integer))).filter_by(stream_id=stream.id)
    reel = Reel(
        source.name,
        books.session.scalar(end) or 0.0,
        stream.started_at,
        source.damage,
        books.session.scalar(doubts) or 0,
    )
    tracks = {
        track.number: track
        for track in books.session.scalars(
            select(Track).filter_by(stream_id=stream.id).options(defer(Track.state))
        )
    }
    frame, at_once = -1, 0
    for sighting in sightings_in(books, stream):
        track = tracks[sighting.track]
        key = sighting.animal or track.id
        if key not in results.entries:
            title = sighting.animal or f"{source.name}, track {track.number}"
            reason = None if sighting.animal else why_unnamed(track, stream)
            results.entries[key] = Entry(
                key, title, track.number, sighting.animal, sighting.provisional, reason
            )
        results.entries[key].add(sighting, track)
        if reel.length_s:
            reel.lanes.setdefault(key, Lane(results.entries[key])).add(sighting, reel.length_s)
        frame, at_once = sighting.frame, 1 + at_once * (sighting.frame == frame)
        reel.crowds[at_once] += 1
    return reel


def _draw_video(
    books: Books,
    source: Source,
    stream: Stream,
    reel: Reel,
    path: Path,
    fps: float,
    on_seconds: Callable[[float], None],
) -> None:
    rate = min(SMOOTHNESS * fps, MAX_PLAYBACK_FPS)
    frames = takewhile(lambda frame: frame.moment.offset_s <= reel.length_s, source.reader.frames(rate))
    best, cover = -np.inf, None
    with VideoWriter(path, rate) as video:
        for frame, sightings in with_sightings(frames, sightings_in(books, stream)):
            picture = annotated(frame.picture, sightings)
            video.add(picture, frame.moment.offset_s)
            on_seconds(frame.moment.duration_s)
            if (merit := _cover_merit(sightings)) > best:
                best, cover = merit, picture
    if cover is not None:
        reel.cover = pack_jpeg(cover)


def _cover_merit(sightings: list[Sighting]) -> float:
    """Many animals, named, and out of each other's way."""
    boxes = np.array([sighting.box for sighting in sightings])
    return float(sum(1 if s.animal else 0.3 for s in sightings) - np.triu(box_iou(boxes, boxes), 1).sum())


def _free_name(source: Path, taken: set[str]) -> str:
    stem = printable(source.stem)[:60]
    name = next(n for i in count(1) if (n := f"{stem}{f'-{i}' * (i > 1)}{ANNOTATED}").casefold() not in taken)
    taken.add(name.casefold())
    return name


def _portraits(books: Books, entry: Entry) -> list[bytes]:
    """The best picture of each of her tracks, and then some of the views that she is known by."""
    best = sorted(entry.tracks, key=entry.tracks.__getitem__, reverse=True)[:PORTRAITS]
    tracks = [books.session.get_one(Track, track) for track in best]
    modality = tracks[0].modality
    known = galleries.active_references(books, tracks[0].animal_id, modality) if entry.animal else []
    chosen = known[:: max(1, len(known) // PORTRAITS)][: PORTRAITS - len(tracks)]
    views = [unpack_cutout(books.farm.objects.get(reference.cutout)) for reference in chosen]
    return [track.portrait for track in tracks] + [portrait(view, modality, 200) for view in views]


def _page(books: Books, results: Results) -> str:
    filters: dict[str, Callable[..., object]] = {
        "duration": duration,
        "portraits": lambda entry: _portraits(books, entry),
    }
    reasons = Counter(entry.why_unnamed for entry in results.unnamed)
    return page(
        "report.html", filters, results=results, shown_unnamed=results.unnamed[:MAX_UNNAMED], reasons=reasons
    )

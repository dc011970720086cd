"""Stored sightings, under the names that their animals bear today."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import groupby

from pydantic import BaseModel
from sqlalchemy import select

from herdmark.herd import log
from herdmark.herd.farm import Books
from herdmark.stores.tables import FrameRow, SightingRow, Stream, Track


class Sighting(BaseModel):
    """A line of sightings.jsonl."""

    source: str
    frame: int
    offset_s: float
    time: datetime | None
    track: int
    animal: str | None
    provisional: bool
    confidence: float
    box: tuple[int, int, int, int]
    behaviour: str
    side: str | None
    orientation: float | None
    camera: str
    duration_s: float  # the time that it stands for
    length_m: float | None = None  # of her back, as are the next two, if a depth camera saw her
    width_m: float | None = None
    height_m: float | None = None


def counted_streams(books: Books) -> list[Stream]:
    counted = select(Stream).where(Stream.farm_id == books.farm.id, Stream.counts)
    return list(books.session.scalars(counted.order_by(Stream.id)))


def sightings_in(
    books: Books, stream: Stream, source: str | None = None, frame_id: int | None = None
) -> Iterator[Sighting]:
    """In order, a few in memory at a time. `source` is the file's name today, if it was renamed."""
    labels = log.labels(books)
    rows = books.session.execute(
        select(FrameRow, SightingRow, Track.number, Track.animal_id, Track.confidence)
        .join(SightingRow, SightingRow.frame_id == FrameRow.id)
        .join(Track, Track.id == SightingRow.track_id)
        .where(FrameRow.id == frame_id if frame_id else FrameRow.stream_id == stream.id)
        .order_by(FrameRow.sequence, Track.number)
        .execution_options(yield_per=None if frame_id else 200)
    )
    for frame, group in groupby(rows, lambda row: row[0]):
        together = list(group)
        # A person may merge two animals that share a frame. Only the surer of them gets the name there.
        surest = {row.animal_id: row.number for row in sorted(together, key=lambda row: row.confidence)}
        for _, seen, track, animal, confidence in together:
            label = labels.get(animal or 0) if surest[animal] == track else None
            yield Sighting(
                source=source or stream.source,
                frame=frame.sequence,
                offset_s=frame.offset_s,
                time=stream.started_at and stream.started_at + timedelta(seconds=frame.offset_s),
                track=track,
                animal=label.name if label else None,
                provisional=bool(label and label.provisional),
                confidence=round(confidence, 3) if label or not animal else 0.0,
                box=(seen.x1, seen.y1, seen.x2, seen.y2),
                behaviour=seen.behaviour,
                side=seen.side,
                orientation=seen.orientation,
                camera=stream.camera,
                duration_s=frame.duration_s,
                length_m=seen.length_m,
                width_m=seen.width_m,
                height_m=seen.height_m,
            )

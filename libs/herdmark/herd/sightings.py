"""Stored sightings, under the names that their animals bear today."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import groupby
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Select, select

from herdmark.herd import log
from herdmark.herd.farm import Books
from herdmark.stores.tables import FrameRow, Segment, SightingRow, Stream, Track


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
    in_it = select(Track.animal_id).join(SightingRow).where(SightingRow.frame_id == frame_id)
    names, hers = (
        log.names(books, in_it if frame_id else None),
        (Track.number, Track.animal_id, Track.confidence),
    )
    found: Select[*tuple[Any, ...]]
    if stream.detail == "whole":
        found = select(SightingRow, FrameRow.sequence, FrameRow.offset_s, FrameRow.duration_s, *hers).join(
            FrameRow
        )
        found = found.join(Track).where(
            FrameRow.id == frame_id if frame_id else FrameRow.stream_id == stream.id
        )
    else:
        found = select(Segment, Segment.sequence, Segment.start_s, Segment.end_s - Segment.start_s, *hers)
        found = found.join(Track).where(Track.stream_id == stream.id)
    rows = books.session.execute(
        found.order_by("sequence", Track.number).execution_options(yield_per=None if frame_id else 200)
    )
    for _, group in groupby(rows, lambda row: row.sequence):
        together = list(group)
        # A person may merge two animals that share a frame. Only the surer of them gets the name there.
        surest = {row.animal_id: row.number for row in sorted(together, key=lambda row: row.confidence)}
        for seen, sequence, offset_s, duration_s, track, animal, confidence in together:
            name, provisional = names.get(animal if surest[animal] == track else 0, (None, False))
            yield Sighting(
                source=source or stream.source,
                frame=sequence,
                offset_s=offset_s,
                time=stream.started_at and stream.started_at + timedelta(seconds=offset_s),
                track=track,
                animal=name,
                provisional=provisional,
                confidence=round(confidence, 3) if name or not animal else 0.0,
                box=(seen.x1, seen.y1, seen.x2, seen.y2),
                behaviour=seen.behaviour,
                side=seen.side,
                orientation=seen.orientation,
                camera=stream.camera,
                duration_s=duration_s,
                length_m=seen.length_m,
                width_m=seen.width_m,
                height_m=seen.height_m,
            )

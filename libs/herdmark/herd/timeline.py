"""What one animal was doing in each second of a span, under today's names."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from sqlalchemy import select

from herdmark.arrays import Array, Mask
from herdmark.herd.farm import Books
from herdmark.stores.tables import Segment, Stream, Track

HOUR_S = 3600
LONGEST_TRACK_S = 48 * HOUR_S  # so that a day's search of her tracks has an end
VOTES = {"lying": 1, "standing": -1}


@dataclass(frozen=True)
class Timeline:
    """A second counts once, however many cameras saw her. If they disagree, she neither lay nor stood."""

    votes: Array
    seen: Mask
    zones: dict[str, Mask]
    cameras: dict[str, Mask]  # by the hour

    @property
    def lying(self) -> Mask:
        return self.votes > 0

    @property
    def standing(self) -> Mask:
        return self.votes < 0


def timeline_of(books: Books, animal: int, start: float, end: float) -> Timeline:
    """Between two times in seconds since 1970."""
    length = round(end - start)
    hers = (
        select(Track.stream_id, Segment.start_s, Segment.end_s, Segment.behaviour, Segment.zone)
        .join(Segment)
        .where(Track.animal_id == animal, Track.first_seen < end)
        .where(Track.last_seen.between(start - HOUR_S, end + LONGEST_TRACK_S))
    )
    rows = books.session.execute(hers).all()
    counted = select(Stream.id, Stream.started_at, Stream.camera).where(
        Stream.id.in_({row[0] for row in rows}), Stream.counts
    )
    streams = {
        number: (began.timestamp() - start, camera)
        for number, began, camera in books.session.execute(counted)
        if began
    }
    timeline = Timeline(
        np.zeros(length, np.int8),
        np.zeros(length, bool),
        defaultdict(lambda: np.zeros(length, bool)),
        defaultdict(lambda: np.zeros(-(-length // HOUR_S), bool)),
    )
    for stream, start_s, end_s, behaviour, zone in rows:
        if stream in streams:
            origin, camera = streams[stream]
            first, last = max(0, round(origin + start_s)), max(0, round(origin + end_s))
            timeline.votes[first:last] += VOTES.get(behaviour, 0)
            timeline.seen[first:last] = True
            timeline.cameras[camera][first // HOUR_S : -(-last // HOUR_S)] = True
            if zone:
                timeline.zones[zone][first:last] = True
    return timeline

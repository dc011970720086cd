"""Days that are written straight into a farm's books, far faster than frames could bring them."""

import uuid
from datetime import datetime
from itertools import pairwise

import numpy as np
from sqlalchemy import insert

from herdmark.arrays import Array
from herdmark.herd.farm import Books
from herdmark.stores.tables import Segment, Stream, Track

UNSEEN, STANDING, LYING = -1, 0, 1


def write_day(
    books: Books, start: datetime, minutes: dict[int, Array], camera: str = "barn", track_minutes: int = 120
) -> Stream:
    """Each animal's state in each minute from `start`."""
    names = {
        "content": uuid.uuid4().hex,
        "camera": camera,
        "settings": "live",
        "source": camera,
        "lane": "frames",
    }
    stream = books.add(Stream(farm_id=books.farm.id, still=False, counts=True, started_at=start, **names))
    tracks, stretches = list[dict[str, object]](), []
    for animal, states in minutes.items():
        is_seen = states != UNSEEN
        cuts = np.union1d(np.flatnonzero(np.diff(is_seen)) + 1, np.arange(0, len(states), track_minutes))
        for first, last in pairwise([*cuts.tolist(), len(states)]):
            if is_seen[first]:
                edges = [first, *(first + 1 + np.flatnonzero(np.diff(states[first:last]))).tolist(), last]
                stretches.append([(begin, end, states[begin]) for begin, end in pairwise(edges)])
                times = {
                    "first_seen": start.timestamp() + 60 * first,
                    "last_seen": start.timestamp() + 60 * last,
                }
                tracks.append(
                    {"animal_id": animal, "number": len(tracks), "state": {"seen_at": 60 * last}, **times}
                )
    usual = {"farm_id": books.farm.id, "stream_id": stream.id, "model": books.model, "open": False}
    usual |= {"confidence": 0.99, "clear_frames": 100, "portrait": b"", "portrait_quality": 0}
    if tracks:
        made = insert(Track).returning(Track.id, sort_by_parameter_order=True)
        ids = books.session.scalars(made, [usual | track for track in tracks]).all()
        segments = [
            {
                "track_id": track,
                "sequence": begin,
                "start_s": 60 * begin,
                "end_s": 60 * end,
                "x1": 0,
                "y1": 0,
                "x2": 1,
                "y2": 1,
            }
            | {"behaviour": "lying" if state == LYING else "standing"}
            for track, own in zip(ids, stretches, strict=True)
            for begin, end, state in own
        ]
        books.session.execute(insert(Segment), segments)
    return stream

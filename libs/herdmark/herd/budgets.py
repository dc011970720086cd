"""Each animal's day. It is added up when it is asked for, so late frames and corrections are always in it."""

from datetime import date, datetime, time, timedelta
from itertools import pairwise

import numpy as np
from pydantic import BaseModel

from herdmark.arrays import Array
from herdmark.herd.farm import Books
from herdmark.herd.timeline import HOUR_S, timeline_of
from herdmark.stores.tables import now

EARLIEST, LATEST = date(1971, 1, 1), date(2199, 1, 1)
RUN_UP_S = 3 * HOUR_S  # before midnight, to know whether she was lying already
FLICKER_S = 60  # A posture that is held for less is taken for a misreading.


class Budget(BaseModel):
    """The four times add up to the local day, or for today to what has passed of it."""

    animal_id: int
    day: date
    lying_s: int
    standing_s: int
    unsure_s: int  # seen, in neither posture
    unseen_s: int
    lying_bouts: int  # that began in it
    zones_s: dict[str, int]


def today(books: Books) -> date:
    return now().astimezone(books.zone).date()


def midnight(books: Books, day: date) -> datetime:
    return datetime.combine(day, time(), books.zone)


def budgets_of(books: Books, animal: int, first: date, last: date) -> list[Budget]:
    days = [first + timedelta(n) for n in range((min(last, today(books)) - first).days + 1)]
    if not days:
        return []
    edges = [min(midnight(books, day), now()).timestamp() for day in (*days, days[-1] + timedelta(1))]
    start = edges[0] - RUN_UP_S
    timeline = timeline_of(books, animal, start, edges[-1])
    lying, standing, bouts = timeline.lying, timeline.standing, _lyings_down(timeline.votes)
    budgets = []
    for day, (begin, end) in zip(days, pairwise(round(edge - start) for edge in edges), strict=True):
        lay, stood, seen = (np.count_nonzero(each[begin:end]) for each in (lying, standing, timeline.seen))
        zones = {
            name: int(np.count_nonzero(inside[begin:end])) for name, inside in sorted(timeline.zones.items())
        }
        budgets.append(
            Budget(
                animal_id=animal,
                day=day,
                lying_s=lay,
                standing_s=stood,
                unsure_s=seen - lay - stood,
                unseen_s=end - begin - seen,
                lying_bouts=np.count_nonzero((bouts >= begin) & (bouts < end)),
                zones_s={name: seconds for name, seconds in zones.items() if seconds},
            )
        )
    return budgets


def _lyings_down(votes: Array) -> Array:
    """The second at which each bout began. To be out of sight does not end one."""
    postures = np.sign(votes)
    starts = np.flatnonzero(np.append(True, postures[1:] != postures[:-1]))
    lengths, known = np.diff(starts, append=len(postures)), postures[starts] != 0
    starts, lengths = starts[known], lengths[known]
    if not len(starts):
        return np.zeros(0, int)
    runs = np.flatnonzero(np.diff(postures[starts], prepend=0))
    held = starts[runs][np.add.reduceat(lengths, runs) >= FLICKER_S]
    began: Array = held[(np.diff(postures[held], prepend=0) != 0) & (postures[held] > 0)]
    return began

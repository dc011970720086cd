"""Who needs attention, and why."""

from collections import defaultdict
from datetime import datetime, timedelta

import numpy as np
from sqlalchemy import select

from herdmark.arrays import Mask
from herdmark.herd import log, webhooks
from herdmark.herd.farm import Books, Farm
from herdmark.herd.habits import DAYS, MISSING_H, Habit
from herdmark.herd.timeline import Timeline, timeline_of
from herdmark.stores.tables import Alert, Animal, Label

Finding = tuple[int, str]  # an animal, and the kind of alert


def hour_of(time: datetime) -> datetime:
    return time.replace(minute=0, second=0, microsecond=0)


def last_days(books: Books, animal: int, at: datetime) -> Timeline:
    return timeline_of(books, animal, (hour_of(at) - timedelta(DAYS)).timestamp(), hour_of(at).timestamp())


def watched(books: Books) -> list[int]:
    """The numbered animals who are on the farm. A provisional one may be only part of a cow."""
    present = (
        select(Label.animal_id).join(Animal).where(Label.farm_id == books.farm.id, Label.until.is_(None))
    )
    return list(books.session.scalars(present.where(~Label.provisional, ~Animal.away)))


def review(farm: Farm, at: datetime) -> None:
    """Raises what is new and clears what has passed. One alert lasts for as long as its reason does."""
    with farm.reading() as books:
        found, undecided, judged = _findings(books, at)
    with farm.writing() as books:
        for alert in books.session.scalars(select(Alert).filter_by(farm_id=farm.id, cleared_at=None)).all():
            reason = found.pop((alert.animal_id, alert.kind), None)
            if reason or (alert.animal_id, alert.kind) not in undecided:
                alert.reason, alert.cleared_at = reason or alert.reason, None if reason else at
        names, here = log.names(books), set(watched(books))
        for (animal, kind), reason in found.items():
            if animal in here:
                alert = Alert(farm_id=farm.id, animal_id=animal, kind=kind, reason=reason, raised_at=at)
                webhooks.announce(books, books.add(alert), names[animal][0])
        books.row.reviewed_at, books.row.judged = at, judged


def _findings(books: Books, at: datetime) -> tuple[dict[Finding, str], set[Finding], int]:
    """With those that too little was seen to deny, and the number of animals of whom enough was seen."""
    habits, working = {}, defaultdict[str | None, Mask](lambda: np.zeros(24 * DAYS, bool))
    for animal in watched(books):
        habits[animal] = Habit.of(timeline := last_days(books, animal, at))
        for camera, worked in timeline.cameras.items():
            working[camera] |= worked
    found, undecided = {}, set[Finding]()
    for animal, habit in habits.items():
        change_h, departs = habit.change_h() or (0, False)
        if habit.hours_unseen >= MISSING_H:
            undecided.add((animal, "unseen"))
        elif habit.change_h() is None:
            undecided |= {(animal, "lying_more"), (animal, "lying_less")}
        # Only the hours count in which she was on the farm, and her camera was knowing others.
        back = books.session.get_one(Animal, animal).returned_at
        hours = (
            min(habit.hours_unseen, max(0, (at - back) // timedelta(hours=1))) if back else habit.hours_unseen
        )
        missed = working[habit.camera][::-1][:hours].sum()
        if habit.has_baseline and missed >= MISSING_H:
            found[animal, "unseen"] = f"Not seen for {hours} hours, while her camera saw others."
        elif departs:
            more = "more" if change_h > 0 else "less"
            found[animal, f"lying_{more}"] = (
                f"Lay {abs(change_h):.1f} hours {more} than usual in the last 24."
            )
    return found, undecided, sum(habit.change_h() is not None for habit in habits.values())

"""How ingest shares out the models."""

from collections import Counter, deque
from concurrent.futures import Future

from hypothesis import given
from hypothesis import strategies as st

from herdmark_services.ingest.lines import Entry, Line
from herdmark_services.ingest.turns import Pace, Turns
from streaming import frame

PICTURE, UNCHANGED = frame(0), frame(1, jpeg=None, since=0)


def line(messages, lane="frames"):
    return Line("farm", lane, 0, "pen", deque(Entry(n, n, message) for n, message in enumerate(messages)))


def served(lines, times):
    turns, counts = Turns(), Counter()
    for _ in range(times):
        chosen, entry = turns.next(lines)
        entry.seen = Future()
        counts[chosen] += 1
    return [counts[each] for each in lines]


@given(st.lists(st.integers(1, 30), min_size=1, max_size=8), st.data())
def test_a_camera_that_sends_more_gets_no_more_until_the_others_are_served(sizes, data):
    counts = served([line([PICTURE] * size) for size in sizes], data.draw(st.integers(1, sum(sizes))))
    assert all(count == size or count >= max(counts) - 1 for count, size in zip(counts, sizes, strict=True))


def test_many_backlogs_neither_starve_a_live_camera_nor_starve():
    live, *backlogs = served([line([PICTURE] * 99), *(line([PICTURE] * 99, "backlog") for _ in range(5))], 50)
    assert (live, backlogs) == (40, [2] * 5)


def test_the_newest_picture_is_never_overdue_and_unchanged_goes_with_its_picture():
    waiting = line([PICTURE, UNCHANGED, PICTURE, PICTURE, UNCHANGED])
    assert [[entry.offset for entry in group] for group in waiting.overdue(99)] == [[0, 1], [2]]
    assert [[entry.offset for entry in group] for group in waiting.overdue(2)] == [[0, 1]]


def test_an_outage_is_not_taken_for_an_overload():
    pace = Pace(patience_s=10)
    for second in range(100, 130):
        pace.stored(second)
    assert pace.worked_through(110, now=130)
    assert not pace.worked_through(125, now=150)
    pace.stored(150)
    assert not pace.worked_through(135, now=151)

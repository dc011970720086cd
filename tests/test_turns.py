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
        chosen, entry = turns.next(lines, in_flight=0)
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


def test_a_picture_that_failed_is_asked_for_again_though_those_behind_it_fill_the_window():
    stuck = line([PICTURE] * 6)
    served([stuck], 5)
    assert Turns().next([stuck], in_flight=5) is None
    stuck.entries[0].seen, stuck.entries[0].retrying = None, True
    assert Turns().next([stuck], in_flight=4) == (stuck, stuck.entries[0])


def test_the_newest_picture_is_never_overdue_and_unchanged_goes_with_its_picture():
    waiting = line([PICTURE, UNCHANGED, PICTURE, PICTURE, UNCHANGED])
    assert [[entry.offset for entry in group] for group in waiting.overdue(99)] == [[0, 1], [2]]
    assert [[entry.offset for entry in group] for group in waiting.overdue(2)] == [[0, 1]]


def test_an_outage_is_not_taken_for_an_overload():
    pace = Pace(patience_s=10)
    for second in range(100, 130):
        pace.stored(second)
    pace.failed("broken", 120)
    assert pace.worked_through("sound", 110, now=130)
    assert not pace.worked_through("broken", 110, now=130)
    assert not pace.worked_through("sound", 125, now=150)
    pace.stored(150)
    assert not pace.worked_through("sound", 135, now=151)

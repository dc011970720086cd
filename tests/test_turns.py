"""How ingest shares out the models."""

import time
from collections import Counter, deque
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from herdmark_services.ingest.assignor import EvenAssignor
from herdmark_services.ingest.lines import Entry, Line
from herdmark_services.ingest.turns import Pace, TeacherBudget, Turns
from streaming import frame

PICTURE, UNCHANGED = frame(0), frame(1, jpeg=None, since=0)


def line(messages, lane="frames"):
    return Line("farm", lane, 0, "pen", deque(Entry(n, n, message) for n, message in enumerate(messages)))


def served(lines, times):
    turns, counts = Turns(), Counter()
    for _ in range(times):
        chosen = turns.next((each for each in lines if each.entries), in_flight=0)
        chosen.entries.popleft()
        counts[chosen] += 1
    return [counts[each] for each in lines]


@given(st.lists(st.integers(1, 30), min_size=1, max_size=8), st.data())
def test_a_camera_that_sends_more_gets_no_more_until_the_others_are_served(sizes, data):
    counts = served([line([PICTURE] * size) for size in sizes], data.draw(st.integers(1, sum(sizes))))
    assert all(count == size or count >= max(counts) - 1 for count, size in zip(counts, sizes, strict=True))


def test_many_backlogs_neither_starve_a_live_camera_nor_starve():
    live, *backlogs = served([line([PICTURE] * 99), *(line([PICTURE] * 99, "backlog") for _ in range(5))], 50)
    assert (live, backlogs) == (40, [2] * 5)


def test_a_farm_rests_in_proportion_to_the_teachers_work_and_no_other_does():
    budget, now = TeacherBudget(share=0.25), time.monotonic()
    assert (budget.allows("a", in_flight=0), budget.allows("a", in_flight=1)) == (True, False)
    budget.spend("a", now - 100, now - 60)
    budget.spend("b", now - 100, now - 80)
    assert (budget.allows("a", 0), budget.allows("b", 0)) == (False, True)
    assert [TeacherBudget(share=2).allows("a", in_flight) for in_flight in (1, 2)] == [True, False]


def test_only_a_live_picture_gives_up_waiting_for_the_teacher_and_only_for_a_newer_one():
    lines = [line([PICTURE, UNCHANGED]), line([PICTURE] * 2), line([PICTURE] * 2, "backlog")]
    assert not any(each.is_superseded for each in lines)
    for each in lines:
        each.entries[0].for_teacher = True
    assert [each.is_superseded for each in lines] == [False, True, False]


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


def test_partitions_are_shared_evenly_also_while_one_member_has_yet_to_hear_of_a_farm():
    cluster = SimpleNamespace(partitions_for_topic=lambda _: {0, 1, 2, 3})
    follows = {"early": ["frames.a", "frames.b"], "late": ["frames.a"]}
    members = [SimpleNamespace(member_id=m, metadata=EvenAssignor.metadata(t)) for m, t in follows.items()]
    given = {
        member: dict(own.assigned_partitions) for member, own in EvenAssignor.assign(cluster, members).items()
    }
    assert given == {"early": {"frames.a": [0, 2], "frames.b": [0, 1, 2, 3]}, "late": {"frames.a": [1, 3]}}

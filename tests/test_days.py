"""Time budgets, alerts and thinning."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import func, select

from herdmark.bench.written_days import LYING, STANDING, UNSEEN, write_day
from herdmark.frames.camera_settings import CameraSettings
from herdmark.frames.frame import Moment
from herdmark.herd import alerts, animals, cameras, roster, segments, streams
from herdmark.herd.budgets import budgets_of
from herdmark.pipeline import answers, flow, live
from herdmark.sim.routine import Routine
from herdmark.stores.tables import Alert, Animal, Look, SightingRow, Stream, Track, now
from scripted import LYING as LIES
from scripted import Seen, coat, detections, film, stored

ZONE = ZoneInfo("Europe/Berlin")
DAY = date(2026, 3, 2)
MIDNIGHT = datetime(2026, 3, 2, tzinfo=ZONE)


@pytest.fixture
def farm(farm):
    with farm.writing() as books:
        books.row.time_zone = ZONE.key
    return farm


def arrive(books, name):
    return roster.arrive(books, name)[0].animal_id


def budget(farm, name="P-0001", day=DAY):
    with farm.reading() as books:
        return budgets_of(books, animals.called(books, name).animal_id, day, day)[0]


def watch(farm, minutes, start=MIDNIGHT, stream="run"):
    """A picture whenever something changes, and otherwise "unchanged", once a minute."""
    for minute, seen in minutes:
        arrival = live.Arrival(
            "barn", stream, "live", "barn", start, "frames", Moment(minute, 60 * minute, 60)
        )
        with farm.writing() as books:
            if isinstance(seen, int):
                live.record_unchanged(books, arrival, seen)
            else:
                live.record_picture(
                    books,
                    cameras.camera_named(books, arrival.camera),
                    arrival,
                    detections(seen, books.model),
                    0,
                )


def test_lying_time_through_the_flow_is_within_three_percent(farm):
    lying = Routine(11).day(np.random.default_rng(0))[:240]
    pictures = [
        n for n in range(240) if n < 6 or n % 20 == 0 or lying[n - 1] != lying[n] or lying[n - 2] != lying[n]
    ]
    looks = {False: [Seen(coat("a"))], True: [Seen(coat("a"), posture=LIES)]}
    watch(
        farm,
        [(n, looks[lying[n]] if n in pictures else max(p for p in pictures if p < n)) for n in range(240)],
    )
    day = budget(farm)
    assert day.lying_s == pytest.approx(60 * lying.sum(), rel=0.03)
    assert (day.unseen_s, day.lying_bouts) == (20 * 3600, (np.diff(lying, prepend=0) > 0).sum())


@pytest.mark.parametrize(("day", "hours"), [(date(2026, 3, 29), 23), (date(2026, 10, 25), 25), (DAY, 24)])
def test_a_day_is_the_farms_own_and_a_bout_over_midnight_counts_once(farm, day, hours):
    with farm.writing() as books:
        eve = datetime.combine(day - timedelta(1), datetime.min.time(), ZONE) + timedelta(hours=22)
        write_day(books, eve, {arrive(books, "1"): np.repeat([STANDING, LYING, STANDING], [60, 180, 1800])})
    before, whole = (budget(farm, "1", day - timedelta(back)) for back in (1, 0))
    assert (before.lying_s, before.lying_bouts, whole.lying_s, whole.lying_bouts) == (3600, 1, 7200, 0)
    assert (whole.standing_s, whole.unseen_s) == ((hours - 2) * 3600, 0)


states = st.lists(st.sampled_from([UNSEEN, STANDING, LYING]), min_size=12, max_size=12)


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(states, states)
def test_a_second_counts_once_however_many_cameras_see_her(farm, first, second):
    with farm.writing() as books:
        her = animals.arrive(books, roster.log.begin(books, "found", "machine"))
        for camera, own in (("a", first), ("b", second)):
            write_day(books, MIDNIGHT, {her.animal_id: np.repeat(own, 120)}, camera)
    day, said = budget(farm, her.name), [{a, b} - {UNSEEN} for a, b in zip(first, second, strict=True)]
    expected = [7200 * said.count(kinds) for kinds in ({LYING}, {STANDING}, {LYING, STANDING}, set())]
    assert [day.lying_s, day.standing_s, day.unsure_s, day.unseen_s] == expected


def test_late_frames_a_new_start_time_and_zones(farm):
    with farm.writing() as books:
        camera = cameras.camera_named(books, "barn")
        camera.height, camera.width = 100, 400
        fence = {"name": "feed fence", "outline": [(0.5, 0), (1, 0), (1, 1), (0.5, 1)]}
        cameras.adjust(cameras.camera_named(books, "barn"), CameraSettings(zones=[fence]))
    watch(farm, [(100 + n, [Seen(coat("a"))]) for n in range(6)])
    watch(farm, [(n, [Seen(coat("a"), x=250)]) for n in range(4)])
    assert (budget(farm).standing_s, budget(farm).zones_s) == (600, {"feed fence": 240})
    film(farm, "no clock.mp4", [[Seen(coat("a"))]] * 6)
    assert budget(farm).standing_s == 600
    with farm.writing() as books:
        streams.redate(
            books, books.session.scalar(select(Stream).filter_by(lane=None)), MIDNIGHT + timedelta(hours=9)
        )
    assert budget(farm).standing_s == 606


def test_a_thinned_day_adds_up_the_same_and_can_still_be_split(farm):
    watch(farm, [(n, [Seen(coat("a"))]) for n in range(6)])
    watch(farm, [(n, [Seen(coat("a"), posture=LIES)]) for n in range(60, 64)], stream="next")
    with farm.writing() as books:
        for stream in books.session.scalars(select(Stream)):
            stream.close_after = None
    before = budget(farm)
    while segments.thin(farm, now()):
        pass
    assert budget(farm) == before
    assert [(s.animal, s.duration_s) for s in stored(farm)] == [("P-0001", 360), ("P-0001", 240)]
    with farm.writing() as books:
        assert [books.session.scalar(select(func.count(kind.id))) for kind in (SightingRow, Look)] == [0, 0]
        answers.split(books, animals.called(books, "P-0001"), books.session.scalars(select(Track)).all()[1:])
    assert (budget(farm).lying_s, budget(farm, "P-0002").lying_s) == (0, 240)


def reviewed(farm, last_day, days=15, cows=12):
    """`last_day` changes the states of each cow's last day. Returns the open alerts."""
    rng = np.random.default_rng(3)
    with farm.writing() as books:
        herd = {arrive(books, str(number)): Routine.random(rng) for number in range(cows)}
        for day in range(days):
            minutes = {cow: routine.day(rng).astype(int) for cow, routine in herd.items()}
            if day == days - 1:
                last_day(books, minutes, herd, rng)
            write_day(books, MIDNIGHT + timedelta(day), minutes)
    alerts.review(farm, (MIDNIGHT + timedelta(days)).astimezone(UTC))
    with farm.reading() as books:
        return [
            (a.animal_id, a.kind) for a in books.session.scalars(select(Alert).filter_by(cleared_at=None))
        ]


def lame(_, minutes, herd, rng):
    minutes[1] = herd[1].day(rng, 3).astype(int)


def missing(books, minutes, *_):
    minutes[1][:], minutes[2][:] = UNSEEN, UNSEEN
    roster.set_away(books, books.own(Animal, 2), True)


def outage(hours):
    def last_day(_, minutes, *__):
        for states in minutes.values():
            states[-60 * hours :] = UNSEEN

    return last_day


def dim_night(_, minutes, __, rng):
    for states in minutes.values():
        is_night = (np.arange(1440) < 360) | (np.arange(1440) >= 1200)
        states[is_night & (rng.random(144) < 0.5).repeat(10)] = UNSEEN


@pytest.mark.parametrize(
    ("last_day", "days", "raised"),
    [
        (lame, 15, [(1, "lying_more")]),
        (lame, 6, []),
        (missing, 15, [(1, "unseen")]),
        (outage(3), 15, []),
        (outage(24), 15, []),
        (dim_night, 15, []),
    ],
)
def test_alerts_are_for_the_animal_and_not_for_the_cameras(farm, last_day, days, raised):
    assert reviewed(farm, last_day, days) == raised


def test_an_alert_is_raised_once_and_clears(farm):
    reviewed(farm, lame, cows=2)
    for days, is_open in ((15, True), (14, False)):
        alerts.review(farm, MIDNIGHT + timedelta(days))
        with farm.reading() as books:
            assert [a.cleared_at is None for a in books.session.scalars(select(Alert))] == [is_open]


def open_alerts(farm, hours_later):
    alerts.review(farm, (MIDNIGHT + timedelta(15, hours=hours_later)).astimezone(UTC))
    with farm.reading() as books:
        return [
            (a.animal_id, a.kind) for a in books.session.scalars(select(Alert).filter_by(cleared_at=None))
        ]


def test_an_alert_is_not_cleared_by_seeing_nothing(farm):
    reviewed(farm, missing)
    assert open_alerts(farm, 24 * 10) == [(1, "unseen")]


def test_the_time_that_she_was_away_raises_no_alert_when_she_returns(farm):
    reviewed(farm, missing)
    with farm.writing() as books:
        roster.set_away(books, cow := books.own(Animal, 2), False)
        cow.returned_at = MIDNIGHT + timedelta(15, hours=-1)
    assert open_alerts(farm, 0) == [(1, "unseen")]


def test_a_video_of_many_days_with_one_cow_always_in_view_counts_in_each(farm):
    with farm.writing() as books:
        stream = streams.open_stream(books, "long", "barn", "", "long", False, MIDNIGHT)
    for second, duration_s in [(60 * n, 60) for n in range(60)] + [(3600 * n, 3600) for n in range(1, 96)]:
        found = detections([Seen(coat("a"), posture=LIES)], farm.models["coat"])
        flow.record(farm, stream.id, Moment(second, second, duration_s), found)
    flow.finish(farm, stream.id, None)
    assert [budget(farm, day=DAY + timedelta(n)).lying_s for n in range(4)] == [24 * 3600] * 4

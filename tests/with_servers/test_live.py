"""What the flow makes of frames that arrive as messages, in both forms of the stores."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select

from herdmark.errors import HerdmarkError
from herdmark.frames.frame import Moment
from herdmark.herd import cameras, crops, events, gaps
from herdmark.pipeline import live
from herdmark.stores.codecs import unpack_cutout
from herdmark.stores.tables import Crop, now
from scripted import Seen, coat, detections, film, herd, names_in, standing, stored

START = datetime(2026, 3, 1, tzinfo=UTC)
A = standing("a")[0]


def arrive(
    farm, second, seen=None, since=None, camera="pen", lane="frames", last=False, quota=10**6, **found
):
    arrival = live.Arrival(camera, "run", "live", camera, START, lane, Moment(second, second, 1.0), last)
    with farm.writing() as books:
        if live.is_stored(books, arrival):
            return
        if seen is not None:
            live.record_picture(
                books,
                cameras.camera_named(books, arrival.camera),
                arrival,
                replace(detections(seen, books.model), **found),
                quota,
            )
        elif since is not None:
            live.record_unchanged(books, arrival, since)
        else:
            live.record_skipped(books, arrival)


def unseen(farm):
    with farm.reading() as books:
        return [(gap.cause, (gap.end - gap.start).total_seconds(), gap.frames) for gap in gaps.gaps(books)]


def relayed(farm):
    sent = []
    while events.relay(farm.stores, [farm.id], sent.extend):
        pass
    return {event.id: event for event in (events.SightingEvent.model_validate_json(row.body) for row in sent)}


def test_messages_give_what_a_file_gives_however_often_they_come(found):
    farm, scene = found(), standing("a", "b", frames=8)
    for second in [*range(5), *range(2, 8), 0]:
        arrive(farm, second, scene[second], last=second == 7)
    assert live.close_ended(farm) == 1
    assert stored(farm) == film(found(), "pen", scene, START, camera="pen")
    assert len(relayed(farm)) == 16


def test_unchanged_extends_the_tracks_however_long_the_pen_is_still(found):
    farm = found()
    for second in range(50):
        arrive(farm, second, A if second < 6 or second == 49 else None, since=5)
    sightings = stored(farm)
    assert {(sighting.track, sighting.animal) for sighting in sightings} == {(1, "P-0001")}
    assert sum(sighting.duration_s for sighting in sightings) == 50
    assert sum(event.duration_s for event in relayed(farm).values()) == 50
    assert unseen(farm) == []


def test_silence_is_unseen_and_ends_the_tracks(found):
    farm = found()
    for second in [*range(6), *range(100, 106)]:
        arrive(farm, second, A)
    assert {(sighting.track, sighting.animal) for sighting in stored(farm)} == {(1, "P-0001"), (2, "P-0001")}
    assert sum(sighting.duration_s for sighting in stored(farm)) == 12


def test_unchanged_since_a_picture_that_never_came_is_a_gap(found):
    farm = found()
    arrive(farm, 0, A)
    for second in (5, 6, 7):
        arrive(farm, second, since=4)
    assert (unseen(farm), [sighting.duration_s for sighting in stored(farm)]) == ([("orphaned", 3, 3)], [1])


def test_unchanged_may_overtake_its_picture(found):
    farm = found()
    for second in (1, 2):
        arrive(farm, second, since=0, lane="backlog")
    arrive(farm, 0, A)
    assert (unseen(farm), [sighting.duration_s for sighting in stored(farm)]) == ([], [3])


def test_a_picture_stands_for_skipped_ones_for_a_minute_at_most(found):
    farm = found()
    for second in range(70):
        arrive(farm, second, None if second else A)
    assert (unseen(farm), [sighting.duration_s for sighting in stored(farm)]) == ([("overload", 9, 9)], [61])


def test_finding_nobody_in_doubtful_pictures_is_a_gap_and_not_an_empty_pen(found):
    farm = found()
    for second, (seen, doubtful) in enumerate([([], False), ([], True), ([], True), (A, True), ([], True)]):
        arrive(farm, second, seen, doubtful=doubtful)
    arrive(farm, 5, since=4)
    assert unseen(farm) == [("unreliable", 2, 2)] * 2
    with farm.reading() as books:
        assert cameras.cameras(books)[0].doubtful


def test_the_backlog_has_tracks_of_its_own_and_the_same_animals(found):
    farm = found()
    for second in range(6):
        arrive(farm, 100 + second, A)
        arrive(farm, second, [Seen(coat("a"), x=600)], lane="backlog")
        arrive(farm, 100 + second, A, lane="backlog")
    assert (len(stored(farm)), names_in(stored(farm)), herd(farm)) == (12, {"P-0001"}, ["P-0001"])


@pytest.mark.parametrize("apart", [False, True])
def test_one_animal_is_never_on_two_cameras_that_do_not_overlap(found, apart):
    farm = found()
    film(farm, "earlier", standing("a"))
    with farm.writing() as books:
        for name in ("north", "south"):
            cameras.camera_named(books, name)
        cameras.declare(books, {"north", "south"}, apart)
    for second in range(8):
        for camera in ("north", "south"):
            arrive(farm, second, A, camera=camera)
    named = {s.camera for s in stored(farm) if s.animal == "P-0001"} - {"default"}
    assert len(named) == (1 if apart else 2)


def test_she_may_walk_from_one_camera_to_the_next(found):
    farm = found()
    for camera in ("north", "south"):
        arrive(farm, 0, [], camera=camera)
    with farm.writing() as books:
        cameras.declare(books, {"north", "south"}, apart=True)
        with pytest.raises(HerdmarkError, match="nothing has come from such a camera"):
            cameras.declare(books, {"north", "suoth"}, apart=True)
    for camera, seconds in (("north", range(1, 9)), ("south", range(8, 16))):
        for second in seconds:
            arrive(farm, second, A, camera=camera)
    assert names_in(stored(farm)) == {"P-0001"}


def test_events_stay_until_they_are_delivered(found):
    farm = found()
    arrive(farm, 0, A)
    with pytest.raises(ZeroDivisionError):
        events.relay(farm.stores, [farm.id], lambda _: 1 / 0)
    assert (len(relayed(farm)), relayed(farm)) == (1, {})


def test_crops_keep_to_their_quota_and_their_time(found):
    farm, quota = found(), 25_000

    def kept():
        with farm.reading() as books:
            rows = books.session.scalars(select(Crop).filter_by(farm_id=farm.id).order_by(Crop.id)).all()
            assert books.row.crop_bytes == sum(len(farm.objects.get(row.cutout)) for row in rows) <= quota
        assert len(rows) == sum(key.startswith("crops/") for key in farm.objects)
        return rows

    arrive(farm, 0, standing(*"abcdefgh")[0], quota=quota)
    first, *later = kept()
    assert 2 <= len(later) < 7
    assert (first.behaviour, unpack_cutout(farm.objects.get(first.cutout)).mask.all()) == ("standing", True)
    crops.prune(farm, sum(row.size for row in later) + first.size, now() - timedelta(days=1))
    assert [row.id for row in kept()] == [row.id for row in later]
    crops.prune(farm, quota, now())
    assert kept() == []

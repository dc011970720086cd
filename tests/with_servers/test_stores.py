"""The contract that the embedded and the server form of each store both keep."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

import pytest
from alembic import command
from sqlalchemy import func, select

from herdmark.errors import HerdmarkError
from herdmark.herd import animals, galleries, gaps, log, tenancy
from herdmark.herd.farm import Farm, embedded_farm
from herdmark.pipeline import corrections
from herdmark.stores.database import migrations
from herdmark.stores.shelf import Published
from scripted import Seen, coat, film, herd, names_in, standing, stored, turning


def test_objects_come_back_as_they_were_put(found):
    objects = found().objects
    blobs = [b"", b"\0\xff", bytes(range(256)) * 30_000]
    keys = [objects.put("crops", blob) for blob in blobs + blobs]
    assert [objects.get(key) for key in keys] == blobs + blobs
    assert sorted(key for key in objects if key.startswith("crops/")) == sorted(keys[:3])


def test_a_missing_or_damaged_object_is_an_error(found):
    objects = found().objects
    key = objects.put("crops", b"whole")
    objects.delete(key)
    objects.delete(key)
    with pytest.raises(HerdmarkError, match="missing or damaged"):
        objects.get(key)
    objects._write(key, b"broken")
    with pytest.raises(HerdmarkError, match="missing or damaged"):
        objects.get(key)


def test_a_farms_objects_are_its_own(found):
    ours, theirs = found().objects, found().objects
    key, kept = ours.put("crops", b"ours"), theirs.put("crops", b"theirs")
    with pytest.raises(HerdmarkError):
        theirs.get(key)
    ours.clear()
    assert list(ours) == []
    assert theirs.get(kept) == b"theirs"


def test_a_shelf_switches_versions_and_may_be_emptied(found):
    farm, other = found(), found()
    keys = [farm.objects.put("chunks", bytes([n])) for n in range(4)]
    assert farm.shelves["coat"].current() is None
    for number in (1, 2, 1):
        version = Published(number=number, manifest=keys[number], chunks=[keys[0], keys[number + 1]])
        farm.shelves["coat"].publish(version)
        assert (farm.shelves["coat"].current(), other.shelves["coat"].current()) == (version, None)
        assert [farm.shelves["coat"].get(key) for key in keys] == [bytes([n]) for n in range(4)]
    farm.shelves["coat"].clear()
    assert (farm.shelves["coat"].current(), farm.shelves["coat"].get(keys[0])) == (None, b"\0")


def test_the_shelf_follows_the_database(found):
    farm = found()
    for name in "ab":
        film(farm, name, standing(name))
    assert farm.shelves["coat"].current().number == 2
    with farm.writing() as books:
        corrections.roll_back(books)
    assert farm.shelves["coat"].current().number == 1
    farm.shelves["coat"].clear()
    galleries.publish(farm)
    assert farm.shelves["coat"].current().number == 1


def test_the_migrations_build_the_tables_that_the_code_expects(stores):
    with stores.database.connect() as connection:
        command.check(migrations(connection))


def test_a_failed_transaction_leaves_nothing(found):
    farm = found()

    def fail():
        with farm.writing() as books:
            animals.arrive(books, log.begin(books, "enrol", "person"), "1042")
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        fail()
    assert herd(farm) == []


def test_a_reader_sees_one_state_while_another_writes(found):
    farm = found()
    with farm.reading() as books:
        film(farm, "video", standing("a"))
        assert log.labels(books) == {}
    assert herd(farm) == ["P-0001"]


def test_times_text_and_large_numbers_are_kept(found):
    farm, time = found(), datetime(2026, 3, 29, 2, 30, 0, 1, timezone(timedelta(hours=5, minutes=45)))
    with farm.writing() as books:
        gaps.note(books, "key", "Zoë's 🐄 '; --", "silent", time, time, 2**52)
    with farm.reading() as books:
        [gap] = gaps.gaps(books)
    assert (gap.camera, gap.start, gap.start.tzinfo, gap.frames) == ("Zoë's 🐄 '; --", time, UTC, 2**52)


def test_writers_that_meet_one_new_animal_make_one_of_her_and_lose_nothing(found, stores):
    farm = found()
    with farm.reading() as books:
        replicas = [Farm(stores, books.row) for _ in range(3)]
    with ThreadPoolExecutor() as pool:
        runs = [
            pool.submit(film, replica, f"video {n}", standing("common", f"own {n}"))
            for n, replica in enumerate(replicas)
        ]
    assert all(len(names_in(run.result()) - {None}) == 2 for run in runs)
    assert len(herd(farm)) == 4
    assert len(names_in(film(farm, "later", standing("common", "own 0", "own 1", "own 2"))) - {None}) == 4
    assert len(herd(farm)) == 4


def test_the_same_frames_and_corrections_give_the_same_sightings(found, tmp_path):
    def story(farm):
        start = datetime(2026, 1, 1, tzinfo=UTC)
        film(farm, "left", standing("left", "b"), start)
        film(farm, "right", standing("right", "c"), start + timedelta(days=1))
        film(farm, "turn", [[Seen(look), Seen(coat("b"), x=400)] for look in turning("left", "right")])
        with farm.writing() as books:
            animals.rename(books, animals.called(books, "P-0002"), "1042")
            corrections.roll_back(books, 1)
        return stored(farm), herd(farm)

    assert story(found()) == story(embedded_farm(tmp_path / "other", "home"))


def test_erasing_a_farm_leaves_nothing_of_it_and_all_of_its_neighbour(found, stores):
    def rows():
        with stores.reading() as session:
            return [session.scalar(select(func.count()).select_from(table)) for table in tenancy.OWNED]

    farm, neighbour = found(), found()
    theirs = film(neighbour, "video", standing("a", "b"))
    before = rows()
    film(farm, "video", standing("a", "b"))
    with farm.writing() as books:
        row = books.row
    tenancy.erase(stores, row)
    assert (rows(), list(farm.objects), stored(neighbour)) == (before, [], theirs)

import multiprocessing
import os
import signal
import sqlite3

import pytest
from alembic import command
from sqlalchemy import Engine, MetaData, create_engine, event, func, insert, select

from herdmark.errors import HerdmarkError
from herdmark.herd import galleries
from herdmark.herd.farm import embedded_farm
from herdmark.stores.database import migrations
from herdmark.stores.tables import Segment
from scripted import Seen, coat, film, herd, names_in, standing, stored, turning

SCENE = [[Seen(look), Seen(coat("b"), x=400)] for look in turning("left", "right")]
processes = multiprocessing.get_context("spawn")


def run(home, name="video", die_at=None, together=None):
    statements = iter(range(10**9))

    @event.listens_for(Engine, "after_cursor_execute")
    def count(*_):
        if next(statements) == die_at:
            os.kill(os.getpid(), signal.SIGKILL)

    if together:
        together.wait()
    film(embedded_farm(home, "home"), name, SCENE)


def exit_codes(*runs):
    started = [processes.Process(target=run, args=arguments) for arguments in runs]
    for process in started:
        process.start()
    for process in started:
        process.join()
    return [process.exitcode for process in started]


def test_the_same_input_twice_stores_nothing_twice(farm):
    assert film(farm, "video", SCENE) == film(farm, "video", SCENE) == stored(farm)
    with farm.reading() as books:
        assert len(galleries.versions(books)) == 1


def test_a_reading_under_other_settings_takes_the_place_of_the_first(farm):
    film(farm, "video", standing("a", "neighbour"))
    masked = film(farm, "video", standing("a"), settings="mask")
    assert stored(farm) == masked


def test_a_reading_for_another_camera_is_kept_beside_the_first(farm):
    left, right = (film(farm, "video", standing(pen), camera=pen, settings=pen) for pen in ("left", "right"))
    assert stored(farm) == left + right


def test_a_run_killed_again_and_again_ends_as_an_unbroken_one(home, tmp_path):
    for statements in ((10, 100), (60, 137, 111, 90)):  # while the database is made, and then in the video
        for statement in statements:
            assert exit_codes((home, "video", statement)) == [-signal.SIGKILL]
        farm = embedded_farm(home, "home")
    assert 0 < len(stored(farm)) < 2 * len(SCENE)
    assert film(farm, "video", SCENE) == film(embedded_farm(tmp_path / "other", "home"), "video", SCENE)


@pytest.mark.parametrize(("second", "videos"), [("video", 1), ("another video", 2)])
def test_two_runs_at_once_make_one_of_each_animal(home, second, videos):
    together = processes.Barrier(2)
    assert exit_codes((home, "video", None, together), (home, second, None, together)) == [0, 0]
    farm = embedded_farm(home, "home")
    assert herd(farm) == ["P-0001", "P-0002"]
    assert len(stored(farm)) == videos * 2 * len(SCENE)


def test_a_database_of_the_first_version_opens_whole(farm, home, tmp_path):
    before = film(farm, "video", SCENE)
    old = create_engine(f"sqlite:///{tmp_path / 'old.db'}")
    with old.begin() as connection, farm.reading() as books:
        command.upgrade(migrations(connection), "0001")
        (tables := MetaData()).reflect(connection, only=lambda name, _: name != "alembic_version")
        for table in tables.sorted_tables:
            connection.execute(insert(table), books.session.execute(select(table)).mappings().all())
    farm.stores.database.dispose()
    (tmp_path / "old.db").replace(home / "herdmark.db")

    upgraded = embedded_farm(home, "home")
    assert stored(upgraded) == before
    with upgraded.reading() as books:
        assert books.session.scalar(select(func.sum(Segment.end_s - Segment.start_s))) == len(before)
    assert names_in(film(upgraded, "later", standing("b"))) == {"P-0002"}


def test_a_database_from_a_newer_version_is_left_alone(farm, home):
    with sqlite3.connect(home / "herdmark.db") as database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(HerdmarkError, match="newer herdmark"):
        embedded_farm(home, "home")


def test_a_damaged_database_is_named(home, herdmark):
    home.mkdir()
    (home / "herdmark.db").write_text("not a database " * 100)
    assert "herdmark.db" in herdmark("sightings", "--farm", "home", succeeds=False).stderr


def test_a_damaged_object_is_never_used(farm):
    key = farm.objects.put("chunks", b"embeddings")
    (farm.objects.folder / key).write_bytes(b"embeddingz")
    with pytest.raises(HerdmarkError, match="damaged"):
        farm.objects.get(key)

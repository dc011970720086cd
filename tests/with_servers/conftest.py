"""One real platform for all of these tests."""

from itertools import count

import psycopg
import pytest
import tomli_w
from sqlalchemy import make_url

from adapting import CROPS, TINY
from herdmark.herd.farm import Farm, found_farm
from herdmark.stores.database import open_postgres
from herdmark.stores.forms import embedded, on_servers
from herdmark.training.recipe import read_recipe
from herdmark_services.common.stores import bucket_of
from herdmark_services.local.stack import throwaway
from herdmark_services.rehearsals.farms import add_farm
from herdmark_services.rehearsals.link import Link
from servers import PROGRAMS, fetching, processes_in
from taught import BRIEF

numbers = count(1)


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    (recipe := tmp_path_factory.mktemp("recipes") / "tiny.toml").write_text(tomli_w.dumps(TINY.model_dump()))
    (student := recipe.with_name("student.toml")).write_text(
        tomli_w.dumps(read_recipe("student", BRIEF).model_dump())
    )
    monthly = {"check_s": 5, "min_crops": CROPS, "recipe": str(recipe), "workers": 2}
    with throwaway(
        PROGRAMS,
        print,
        crop_quota_mb=50,
        teacher_share=1,
        student_check_s=3,
        student_recipe=str(student),
        **{f"monthly_{k}": v for k, v in monthly.items()},
    ) as stack:
        with fetching():
            stack.up()
        yield stack
        assert len(processes_in(stack.settings.home)) > 10
        stack.down()
        assert processes_in(stack.settings.home) == []


@pytest.fixture
def link(stack):
    with Link(stack.settings) as link:
        yield link


@pytest.fixture
def new_farm(stack, link):
    """Adds a farm to the platform, and returns it with its edge file."""
    return lambda stand_in=True: add_farm(stack.settings, f"farm-{next(numbers)}", stand_in)


@pytest.fixture
def operator(stack, link, herdmark, tmp_path, monkeypatch):
    """Runs the command in the platform's home."""
    monkeypatch.setenv("HERDMARK_HOME", str(stack.settings.home))
    monkeypatch.chdir(tmp_path)
    return herdmark


@pytest.fixture(scope="package")
def server_stores(stack):
    """With a database of their own, which the running services leave alone."""
    settings = stack.settings
    with psycopg.connect(settings.database_url, autocommit=True) as connection:
        connection.execute("CREATE DATABASE contract")
    url = make_url(settings.database_url).set(database="contract").render_as_string(hide_password=False)
    return on_servers(open_postgres(url), bucket_of(settings), settings.redis_url)


@pytest.fixture(params=["embedded", "servers"])
def stores(request, home):
    return embedded(home) if request.param == "embedded" else request.getfixturevalue("server_stores")


@pytest.fixture
def found(stores):
    """Founds a farm, in each form of the stores in turn."""

    def found():
        with stores.writing() as session:
            return Farm(stores, found_farm(stores, session, f"farm {next(numbers)}"))

    return found

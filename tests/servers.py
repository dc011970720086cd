"""Running the tests that need servers: as a group, in one process, beside the others."""

import os
import shutil
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from herdmark.errors import UnavailableError
from herdmark_services.common.settings import Settings, from_environment
from herdmark_services.local.programs import FetchError

PROGRAMS = Settings(**from_environment()).programs


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "with_servers":
            item.add_marker(pytest.mark.xdist_group("servers"))


def pytest_runtest_setup(item):
    """The other tests give way, because a platform that is starved of the processor drops frames."""
    if item.path.parent.name != "with_servers":
        os.nice(19)


@contextmanager
def fetching():
    try:
        yield
    except FetchError as error:
        _do_without(str(error))


def installed(program):
    return shutil.which(program) or _do_without(f"{program} is not installed")


def _do_without(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def until(condition, patience_s=120):
    """Returns the condition's first true value. The patience only ends a test that would hang."""
    deadline = time.monotonic() + patience_s
    while time.monotonic() < deadline:
        with suppress(UnavailableError):
            if value := condition():
                return value
        time.sleep(0.2)
    return pytest.fail("it never came about")


def processes_in(home):
    working = psutil.process_iter(["cwd", "name"])
    return [p for p in working if p.info["cwd"] and Path(p.info["cwd"]).is_relative_to(home.resolve())]

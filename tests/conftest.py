import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import forked
from herdmark.herd.farm import embedded_farm
from herdmark.stores.database import open_sqlite

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")

pytest_plugins = ["servers", "rtsp"]

HERDMARK = Path(sys.executable).with_name("herdmark")


def pytest_addoption(parser):
    parser.addoption("--barn-fps", type=float, default=0.08, help="at which real clips cross the platform")


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HERDMARK_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    """An empty database, which is quicker to copy than to make."""
    open_sqlite(path := tmp_path_factory.mktemp("migrated") / "herdmark.db")
    return path


@pytest.fixture
def farm(home, migrated):
    if not home.exists():
        home.mkdir(mode=0o700)
        shutil.copy(migrated, home)
    return embedded_farm(home, "home")


@pytest.fixture
def herdmark(home):
    """Runs the command: the installed one where its start and its exit matter, and otherwise a fork."""

    def run(*arguments, succeeds=True, typed="", **environment):
        words = list(map(str, arguments))
        if environment or words[0] in ("up", "down"):
            done = subprocess.run(
                [HERDMARK, *words], capture_output=True, text=True, input=typed, env=os.environ | environment
            )
        else:
            done = forked.run(words, typed)
        assert "Traceback" not in done.stderr, done.stderr
        assert (done.returncode == 0) == succeeds, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("HERDMARK_SHARED", Path(__file__).parents[2] / "shared")) / "data"
    if not folder.is_dir():
        pytest.skip("no folder of real animals: set HERDMARK_SHARED")
    return folder

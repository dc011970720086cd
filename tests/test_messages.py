"""What comes from outside: messages, edge files and settings."""

import tomllib
from contextlib import suppress
from pathlib import Path

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from herdmark.errors import HerdmarkError
from herdmark_services.common.edge_file import EdgeFile
from herdmark_services.common.messages import unpack
from herdmark_services.common.settings import load_settings
from streaming import frame

EDGE = """
farm = "home"
[kafka]
servers = "kafka.invalid:9094"
user = "farm.home"
password = "hunter2"
[[cameras]]
name = "pen 1"
source = "rtsp://camera.invalid/1"
user = "admin"
password = 'hunter2/@:#'
mask = "pen.png"
"""
values = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text() | st.binary()


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "edge.toml").write_bytes(text.encode(encoding))
    return EdgeFile.read(tmp_path / "edge.toml")


def test_a_message_comes_back_as_it_was_sent():
    assert unpack(frame(3).pack()) == frame(3)


@given(st.binary())
def test_any_bytes_are_refused_with_a_reason(data):
    with pytest.raises(HerdmarkError):
        unpack(data)


@given(st.dictionaries(st.sampled_from(sorted(frame(0).model_dump())), values | st.lists(values), max_size=2))
def test_any_fields_give_a_usable_frame_or_a_reason(fields):
    with suppress(HerdmarkError):
        message = unpack(msgpack.packb(frame(0).model_dump() | fields, datetime=True))
        assert unpack(message.pack()).time == message.time


def test_an_edge_file_as_windows_saves_it(tmp_path):
    edge = read(tmp_path, EDGE)
    assert read(tmp_path, EDGE.replace("\n", "\r\n").replace("mask =", "Mask ="), "utf-8-sig") == edge
    assert read(tmp_path, edge.text()) == edge
    assert edge.cameras[0].mask == tmp_path / "pen.png"
    assert edge.cameras[0].address == "rtsp://admin:hunter2%2F%40%3A%23@camera.invalid/1"
    assert "hunter2" not in repr(edge)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"pen 1"', '""', "edge.toml: cameras 1 name"),
        ("mask", "msak", "cameras 1 msak: Extra inputs"),
        ("rtsp://", "http://admin:hunter2@", "source must be"),
        ("'hunter2/@:#'", "hunter2", "not TOML"),
        ('mask = "pen.png"', "fps = 0", "cameras 1 fps"),
        ('mask = "pen.png"', '[[cameras]]\nname = "pen 1"\nsource = "a.mp4"', "two cameras are named pen 1"),
        ('"home"', '"../home"', "farm: String should match"),
        ("farm =", "format = 2\nfarm =", "format"),
    ],
)
def test_a_fault_in_an_edge_file_is_named_and_no_password_shown(tmp_path, old, new, message):
    with pytest.raises(HerdmarkError, match=message) as caught:
        read(tmp_path, EDGE.replace(old, new))
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("HERDMARK_DATABASE_URL", "mysql://user:hunter2@host/db"),
        ("HERDMARK_DATABASE_URL", "postgresql://user:a@hunter2@host/db"),
        ("HERDMARK_DATABASE_URL", "postgresql://user:hunter2@host:54e2/db"),
        ("HERDMARK_REDIS_URL", "redis://:hunter2/a@host"),
    ],
)
def test_a_bad_setting_is_named_and_not_shown(home, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(HerdmarkError, match=name) as caught:
        load_settings()
    assert "hunter2" not in str(caught.value)


def test_the_edge_is_pinned_as_the_platform_is():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
    assert set(project["dependency-groups"]["edge"]) < set(project["project"]["dependencies"])


def test_a_frame_from_the_first_release_of_the_edge_is_read():
    sent = {
        "format": 1,
        "kind": "frame",
        "camera": "pen",
        "stream": "run",
        "source": "pen",
        "started_at": None,
    }
    sent |= {
        "settings": "live",
        "sequence": 3,
        "offset_s": 3.0,
        "duration_s": 1.0,
        "width": 640,
        "jpeg": b"?",
    }
    assert unpack(msgpack.packb(sent | {"since": None, "last": False})).sequence == 3

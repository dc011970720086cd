"""The box's own work: spool, clock, budget and cameras. Its link is tested with the servers."""

import io
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from herdmark.errors import HerdmarkError
from herdmark.frames.frame import Moment
from herdmark_services.common.edge_file import Camera
from herdmark_services.common.messages import Frame, Gap, unpack
from herdmark_services.common.service import Service
from herdmark_services.edge.budget import Budget, Encoder
from herdmark_services.edge.clock import Clock
from herdmark_services.edge.feed import Feed, Run
from herdmark_services.edge.live_camera import FrozenError, LiveCamera
from herdmark_services.edge.spool import Spool

RUN = Run("run", "live", "pen", datetime(2026, 3, 1, tzinfo=UTC))
EVERYTHING = 10**12


def noise(seed, shape=(9, 16)):
    return np.random.default_rng(seed).integers(0, 255, (*shape, 3), np.uint8)


def feed_into(spool, name="pen", **fields):
    return Feed(Camera(name=name, source="rtsp://camera.invalid/", **fields), spool, Budget(100, 1))


def take(feed, second, seed):
    feed.send(RUN, Moment(second, second, 1), feed.shoot(noise(seed)), ("mark", str(second)))


def waiting(spool, kind=Frame):
    spool.report_losses()
    messages = (unpack(message.body) for message in spool.backlog(EVERYTHING))
    return [message for message in messages if isinstance(message, kind)]


@pytest.fixture
def spool(tmp_path):
    with closing(Spool(tmp_path / "spool.db", 10**8)) as spool:
        yield spool


@settings(max_examples=15)
@given(st.lists(st.booleans(), min_size=30, max_size=120), st.integers(8000, 30_000))
def test_a_spool_keeps_to_its_size_and_counts_what_it_drops(stirs, limit):
    with tempfile.TemporaryDirectory() as folder, closing(Spool(Path(folder, "spool.db"), limit)) as spool:
        feed = feed_into(spool)
        for second, seed in enumerate(np.cumsum(stirs)):
            take(feed, second, seed)
            assert spool.size <= limit
        kept = waiting(spool)
        assert len(kept) + sum(gap.frames for gap in waiting(spool, Gap)) == len(stirs)
    assert {frame.since for frame in kept} - {None} <= {frame.sequence for frame in kept if frame.jpeg}
    assert kept[-1].sequence == len(stirs) - 1


def test_a_full_spool_is_thinned_evenly_over_time_and_cameras(tmp_path):
    with closing(Spool(tmp_path / "spool.db", 50_000)) as spool:
        feeds = [feed_into(spool, name) for name in "ab"]
        for second in range(300):
            for feed in feeds:
                take(feed, second, second)
        for name in "ab":
            kept = [frame.sequence for frame in waiting(spool) if frame.camera == name]
            assert 15 < len(kept) < 40
            assert max(np.diff([0, *kept])) <= 2 * 300 / len(kept)


def test_a_spool_outlives_a_kill_and_has_one_owner(tmp_path):
    path = tmp_path / "spool.db"
    script = """
import os, sys
from test_edge import Path, Spool, feed_into, take
feed = feed_into(Spool(Path(sys.argv[1]), 10**8))
for second in range(5):
    take(feed, second, second)
os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script, path], cwd=Path(__file__).parent).returncode == -9
    with closing(Spool(path, 10**8)) as spool:
        assert ([frame.sequence for frame in waiting(spool)], spool.mark("mark")) == ([0, 1, 2, 3, 4], "4")
        with pytest.raises(HerdmarkError, match="another `herdmark edge`"):
            Spool(path, 10**8)


def test_a_still_pen_says_unchanged_and_sends_a_picture_now_and_then(spool):
    feed = feed_into(spool)
    for second in range(40):
        take(feed, second, seed=second >= 35)
    assert [frame.sequence for frame in waiting(spool) if frame.jpeg] == [0, 30, 35]
    assert {frame.since for frame in waiting(spool)} == {None, 0, 30, 35}


def test_4k_noise_fits_a_message_and_boxes_keep_the_cameras_scale(spool):
    feed = feed_into(spool)
    picture = np.kron(noise(0, (720, 1280)) > 127, np.full((3, 3, 1), 255, np.uint8))
    feed.send(RUN, Moment(0, 0, 1), feed.shoot(picture), ("mark", ""))
    [frame] = waiting(spool)
    assert len(frame.pack()) < 2**20
    assert (frame.width, Image.open(io.BytesIO(frame.jpeg)).width < 1600) == (3840, True)


def test_quality_gives_way_first_and_then_the_rate():
    image = Image.fromarray(noise(0, (90, 160))).resize((640, 360))
    outcomes = []
    for mbit in (10, 0.7, 0.1):
        encoder = Encoder(1, budget := Budget(mbit, 1))
        size = [len(encoder.encode(image)) for _ in range(10)][-1]
        assert size / encoder.interval_s <= budget.rate
        outcomes.append((encoder.quality < 85, encoder.interval_s > 1))
    assert outcomes == [(False, False), (True, False), (True, True)]


@given(st.floats(-1e8, 1e8), st.floats(0, 20))
def test_the_clock_is_set_by_a_receipt_unless_the_round_trip_explains_it(error, trip_s):
    clock = Clock()
    true = clock.era.origin + 100 + error
    clock.check(true, 100, 100 + trip_s)
    assert 100 - 2.01 <= clock.era.tick_at(datetime.fromtimestamp(true, UTC)) <= 100 + trip_s + 2.01
    assert clock.check(true, 100, 100 + trip_s) == 0


def test_what_was_spooled_under_a_wrong_clock_is_sent_with_the_right_time(spool):
    feed = feed_into(spool)
    feed.send(Run(**vars(RUN) | {"era": "wrong"}), Moment(0, 0, 1), feed.shoot(noise(0)), ("mark", ""))
    spool.correct("wrong", 3600)
    assert waiting(spool)[0].time == RUN.started_at + timedelta(hours=1)


@pytest.mark.parametrize("grain", [0, 2])
def test_a_still_pen_is_seen_for_as_long_as_the_sensor_has_grain(spool, grain):
    camera = LiveCamera(feed_into(spool, frozen_after_s=5), spool, Clock(), Service())
    rng = np.random.default_rng(0)
    for tick in time.monotonic() + np.arange(0, 10, 0.1):
        picture = (128 + grain * rng.standard_normal((540, 960, 1), np.float32)).astype(np.uint8).repeat(3, 2)
        with suppress(FrozenError):
            camera.take(av.VideoFrame.from_ndarray(picture, format="rgb24"), tick)
    assert {gap.cause for gap in waiting(spool, Gap)} == (set() if grain else {"frozen"})
    assert sum(frame.duration_s for frame in waiting(spool)) == pytest.approx(10 if grain else 1, abs=1)


def test_runs_since_one_boot_share_the_clocks_error():
    assert Clock().era.id == Clock().era.id


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from([0.2, 0.2, 0.2, 1, 3, 9]), st.booleans()), max_size=60))
def test_each_second_of_a_camera_is_a_frames_or_a_gaps(steps):
    with tempfile.TemporaryDirectory() as folder, closing(Spool(Path(folder, "spool.db"), 10**8)) as spool:
        camera = LiveCamera(feed_into(spool, frozen_after_s=4), spool, Clock(), Service())
        began, now, seed = time.monotonic(), 0, 0
        for wait_s, stirs in [(0, True), *steps, (2, True)]:
            now, seed = now + wait_s, seed + stirs
            try:
                camera.take(av.VideoFrame.from_ndarray(noise(seed), format="rgb24"), began + now)
            except FrozenError:
                assert not stirs or wait_s < 1
        frames, gaps = waiting(spool), {gap.key: gap for gap in waiting(spool, Gap)}.values()
    unseen_s = sum((gap.end - gap.start).total_seconds() for gap in gaps)
    assert sum(frame.duration_s for frame in frames) + unseen_s == pytest.approx(now + 1, abs=0.1)
    assert all(earlier.time <= later.time for earlier, later in pairwise(frames))
    assert unseen_s >= sum(wait_s - 1 for wait_s, _ in steps if wait_s == 9) - 0.1

import time
from contextlib import closing

import numpy as np
import pytest

from herdmark.errors import HerdmarkError
from herdmark.frames.depth import Depth
from herdmark_services.common.edge_file import Camera
from herdmark_services.common.messages import Gap
from herdmark_services.common.service import Service
from herdmark_services.edge.budget import Budget
from herdmark_services.edge.clock import Clock
from herdmark_services.edge.feed import Feed
from herdmark_services.edge.live_depth import LiveDepth
from herdmark_services.edge.spool import Spool
from herdmark_services.edge.visits import WHOLE_PASS
from pigs import ALLEY, glimpse
from test_edge import waiting

EMPTY, PIG = ALLEY.frame([], np.random.default_rng(0)), glimpse("a")


@pytest.fixture
def box(tmp_path):
    with closing(Spool(tmp_path / "spool.db", 10**8)) as spool:
        feed, service = Feed(Camera(name="alley", source="RealSense:8123"), spool, Budget(100, 1)), Service()
        yield LiveDepth(feed, spool, Clock(), service), spool, service


def test_depth_is_sent_only_while_an_animal_is_there_and_less_if_she_stays(box):
    camera, spool, _ = box
    began = time.monotonic()
    for tick, depth in enumerate([EMPTY] * 10 + [PIG] * 70 + [EMPTY] * 20):
        camera.take(depth, began + tick / 10)
    frames = waiting(spool)
    assert [bool(frame.depth.png) for frame in frames] == [False] + [True] * (WHOLE_PASS + 3) + [False]
    assert sum(frame.duration_s for frame in frames[1:-1]) == pytest.approx(7, abs=1)
    assert np.allclose(Depth.of_png(frames[1].depth.png, frames[1].depth.lens).metres, PIG.metres, atol=1e-4)


def test_an_unplugged_camera_is_taken_up_again_and_the_time_between_is_a_gap(box, monkeypatch):
    camera, spool, service = box
    serials = []

    def plugged_in(serial):
        serials.append(serial)
        yield PIG
        if len(serials) == 2:
            service.stopping.set()
        raise HerdmarkError("RealSense: Device disconnected")

    monkeypatch.setattr("herdmark_services.edge.live_depth.watched", plugged_in)
    camera.watch()
    assert (serials, len(waiting(spool))) == (["8123"] * 2, 2)
    assert {gap.cause for gap in waiting(spool, Gap)} == {"silent"}

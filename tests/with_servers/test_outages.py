"""Whatever breaks, the live picture is current afterwards, and each second is a frame's or a gap's."""

import signal
import sys
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import pytest
from kafka import TopicPartition

from herdmark_services.common import topics
from herdmark_services.common.broker import Broker, topic
from herdmark_services.common.edge_file import Camera
from herdmark_services.common.settings import HOUR_S
from herdmark_services.local.stack import is_free
from herdmark_services.rehearsals.drill import SCENARIOS, drill
from herdmark_services.rehearsals.farms import Box, record_to_and_fro
from rtsp import PASSWORD
from servers import until
from streaming import PEN, frame, frames_of, gaps_of, lines, metric, send

WRONG_CLOCK = """
import pathlib, sys, time
true, error = time.time, pathlib.Path(sys.argv.pop(1))
time.time = lambda: true() + float(error.read_text() or 0)
from herdmark_services.cli.app import main
main()
"""


def captured(row):
    return row.started_at + timedelta(seconds=row.offset_s)


def until_current(farm, *cameras):
    """Until a frame that is yet to be filmed has come live from each camera."""
    asked = datetime.now(UTC)
    until(lambda: {r.camera for r in frames_of(farm, lane="frames") if captured(r) > asked} >= set(cameras))


def unaccounted_s(farm, camera):
    """Of the time from the camera's first frame to its last, what neither a frame nor a gap stands for."""
    rows = sorted(frames_of(farm, camera=camera), key=captured)
    unseen = [gap for gap in gaps_of(farm) if gap.camera == camera and gap.start < captured(rows[-1])]
    seen_s = sum(row.duration_s for row in rows) - rows[0].duration_s
    span = captured(rows[-1]) - captured(rows[0])
    return abs(span.total_seconds() - seen_s - sum((gap.end - gap.start).total_seconds() for gap in unseen))


def test_a_dead_or_frozen_camera_is_unseen_time_and_stalls_no_other(stack, new_farm, publish):
    (farm, edge), steady, dying, freezing = (
        new_farm(),
        publish("steady"),
        publish("dying"),
        publish("freezing"),
    )
    locked = steady.camera(name="locked out", password="wrong-" + PASSWORD)
    edge.cameras = [steady.camera(), dying.camera(), freezing.camera(frozen_after_s=3), locked]
    with Box(stack.settings, edge).running() as box:
        until_current(farm, "steady", "dying", "freezing")
        dying.close()
        freezing.frozen = True
        until(
            lambda: (
                {("dying", "silent"), ("freezing", "frozen")} <= {(g.camera, g.cause) for g in gaps_of(farm)}
            )
        )
        dying.start()
        freezing.frozen = False
        until_current(farm, "steady", "dying", "freezing")
    assert {gap.camera for gap in gaps_of(farm)} == {"dying", "freezing", "locked out"}
    for camera in ("steady", "dying", "freezing"):
        assert unaccounted_s(farm, camera) < 1.5
    log = box.log.read_text()
    assert any(line.get("task") == "camera locked out" for line in lines(log))
    assert lines(log)[-1]["event"] == "stopped"
    assert not any(secret in log for secret in (PASSWORD, quote(PASSWORD), "s3cret", edge.kafka.password))


def test_an_outage_longer_than_the_spool(stack, link, new_farm, tmp_path):
    (farm, edge), fps = new_farm(), 4
    record_to_and_fro(replace(PEN, seconds=3, fps=fps), tmp_path / "pen.mp4", 120)
    edge.cameras = [Camera(name="pen", source=str(tmp_path / "pen.mp4"), fps=fps, replay=True)]
    edge.spool_mb, edge.metrics_port = 0.4, next(filter(is_free, range(18000, 19000)))
    with Box(stack.settings, edge).running():
        until_current(farm, "pen")
        link.cut()
        until(lambda: metric(edge.metrics_port, "herdmark_edge_frames_thinned_total") > 30)
        # The count rises as frames are dropped, and the size falls only when that is on disk.
        until(lambda: metric(edge.metrics_port, "herdmark_edge_spool_bytes") <= 400_000)
        link.mend()
        until_current(farm, "pen")
        last = max(row.sequence for row in frames_of(farm))

        def is_all_accounted_for():
            stored = [row for row in frames_of(farm) if row.sequence <= last]
            return len(stored) + sum(gap.frames for gap in gaps_of(farm, "thinned")) == last + 1

        until(is_all_accounted_for)
    gap = max(gaps_of(farm), key=lambda gap: gap.frames)
    late = frames_of(farm, lane="backlog")
    assert min(row.id for row in frames_of(farm, lane="frames") if captured(row) > gap.end) < late[-1].id
    survivors = sorted(time for time in map(captured, frames_of(farm)) if gap.start < time < gap.end)
    holes = [
        later - earlier for earlier, later in zip([gap.start, *survivors], [*survivors, gap.end], strict=True)
    ]
    assert max(holes) < (gap.end - gap.start) / 4


def test_an_outage_longer_than_retention(stack, new_farm):
    (farm, edge), broker = new_farm(), Broker.of(stack.settings)
    send(edge, map(frame, range(3)), "frames")
    until(lambda: len(frames_of(farm)) == 3)
    partitions = [TopicPartition(topic("frames", edge.farm), n) for n in range(stack.settings.partitions)]

    def retain(seconds):
        with broker.admin() as admin:
            settings = stack.settings.model_copy(update={"frame_retention_hours": seconds / HOUR_S})
            topics.provide(admin, settings, edge.farm)

    stack.stop("ingest")
    try:
        assert lines(stack.daemon("ingest").log.read_text())[-1]["event"] == "stopped"
        send(edge, map(frame, range(3, 10)), "frames")
        retain(1)
        consumer = broker.consumer()
        until(lambda: sum(consumer.beginning_offsets(partitions).values()) == 10)
        consumer.close()
        retain(HOUR_S)
        send(edge, map(frame, range(10, 13)), "frames")
    finally:
        stack.start("ingest")
    until(lambda: len(frames_of(farm)) == 6 and gaps_of(farm))
    assert sorted(row.sequence for row in frames_of(farm)) == [0, 1, 2, 10, 11, 12]
    [gap] = gaps_of(farm)
    assert (gap.cause, gap.frames, gap.start, gap.end) == ("expired", 7, frame(2).time, frame(10).time)
    send(edge, [frame(13)], "frames")
    until(lambda: 13 in [row.sequence for row in frames_of(farm, lane="frames")])


def test_a_clock_that_jumps_back(stack, link, new_farm, publish, tmp_path):
    (farm, edge), error, began = new_farm(), tmp_path / "error", datetime.now(UTC)
    edge.cameras, edge.metrics_port = [publish("pen").camera()], next(filter(is_free, range(18000, 19000)))
    box = Box(stack.settings, edge)
    box.launch = replace(
        box.launch, command=[sys.executable, "-c", WRONG_CLOCK, error, *box.launch.command[3:]]
    )
    error.write_text("0")
    with box.running():
        until_current(farm, "pen")
        error.write_text("-3600")
        until_current(farm, "pen")
        link.cut()  # A power cut, after which the box has the wrong time and nobody to ask.
        box.daemon.stop(signal.SIGKILL)
        box.start()
        until(
            lambda: (
                not is_free(edge.metrics_port) and metric(edge.metrics_port, "herdmark_edge_frames_total") > 2
            )
        )
        link.mend()
        until_current(farm, "pen")
        until(lambda: gaps_of(farm) and unaccounted_s(farm, "pen") < 2.5)
    times = [*map(captured, frames_of(farm)), *(t for gap in gaps_of(farm) for t in (gap.start, gap.end))]
    assert began < min(times) < max(times) < datetime.now(UTC) + timedelta(seconds=2)
    assert [gap.cause for gap in gaps_of(farm)] == ["off"]
    assert frames_of(farm, lane="backlog")


def test_twelve_cameras_on_two_megabits(stack, link, new_farm, tmp_path):
    (farm, edge), seconds, names = new_farm(), 20, [f"pen {n}" for n in range(12)]
    record_to_and_fro(replace(PEN, seconds=4, width=1280), tmp_path / "pen.mp4", seconds)
    edge.cameras = [Camera(name=name, source=str(tmp_path / "pen.mp4"), replay=True) for name in names]
    edge.uplink_mbit, began = 2, time.monotonic()
    with Box(stack.settings, edge).running() as box:
        until(lambda: not box.process())
    assert 8 * link.carried / (time.monotonic() - began) < 2e6
    until(lambda: sum(row.duration_s for row in frames_of(farm)) == pytest.approx(12 * seconds))
    assert ({row.lane for row in frames_of(farm)}, gaps_of(farm)) == ({"frames"}, [])
    for name in names:
        rows = frames_of(farm, camera=name)
        assert 4 <= len(rows) < seconds
        assert (rows[-1].offset_s, rows[-1].kind) == (seconds - 1, "picture")


def test_the_drill_loses_nothing_and_stores_nothing_twice(stack, link):
    report = drill(stack, link, SCENARIOS, print)
    assert [scenario.name for scenario in report.scenarios] == list(SCENARIOS)
    assert all(scenario.passed and scenario.frames_sent > 0 for scenario in report.scenarios), report

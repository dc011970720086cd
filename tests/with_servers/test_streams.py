"""From the edge through Kafka and Serve to the stores."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from fractions import Fraction

import av
import psutil
import pytest
import urllib3
from PIL import Image
from redis import Redis

from herdmark.frames.picture import decode_jpeg
from herdmark.herd import galleries
from herdmark.herd.farm import embedded_farm
from herdmark.pipeline.identify import Options, identify, sources_in
from herdmark.pipeline.local import LocalStages
from herdmark.weights import default_weights
from herdmark.weights.networks import served
from herdmark.weights.teacher import default_teacher
from herdmark_services.common.broker import Broker, topic
from herdmark_services.common.edge_file import Camera
from herdmark_services.common.messages import MAX_SIDE, unpack
from herdmark_services.common.settings import Port
from herdmark_services.rehearsals.farms import Box, announced, values_in
from scripted import herd, names_in, stored
from servers import processes_in, until
from streaming import PEN, frame, frames_of, gaps_of, is_finished, lines, metric, send


def through_the_edge(stack, farm, edge, **camera):
    """The pictures that the box sent."""
    edge.cameras, edge.uplink_mbit = [Camera(name="pen", **camera)], 50
    with Box(stack.settings, edge).running() as box:
        until(lambda: not box.process())
    sent = map(unpack, values_in(Broker.of(stack.settings), topic("backlog", edge.farm)))
    return [decode_jpeg(message.jpeg, MAX_SIDE) for message in sent], edge.cameras[0].fps or 1


def identified(folder, segmenter, pictures, fps):
    folder.mkdir()
    with av.open(folder / "sent.mkv", "w") as container:
        height, width = pictures[0].shape[:2]
        rate = Fraction(fps).limit_denominator()
        lossless = container.add_stream("ffv1", rate, width=width, height=height, pix_fmt="bgr0")
        for picture in [*(av.VideoFrame.from_ndarray(p, format="rgb24") for p in pictures), None]:
            container.mux(lossless.encode(picture))
    farm, [source] = embedded_farm(folder, "home"), sources_in([folder / "sent.mkv"])
    list(identify(farm, LocalStages.of(farm, segmenter), source, Options(fps)))
    return stored(farm)


def assert_alike(ours, theirs):
    """A batch of another size rounds differently, so a box may be a pixel out."""
    assert len(ours) == len(theirs) > 0
    for one, other in zip(ours, theirs, strict=True):
        same = ("track", "animal", "provisional", "behaviour", "side")
        assert [getattr(one, key) for key in same] == [getattr(other, key) for key in same]
        assert one.offset_s == pytest.approx(other.offset_s, abs=0.05)
        assert one.box == pytest.approx(other.box, abs=1)
        assert one.confidence == pytest.approx(other.confidence, abs=0.01)
        assert one.orientation == pytest.approx(other.orientation, abs=1)


def test_a_simulated_pen_gives_what_identify_gives(stack, new_farm, tmp_path):
    PEN.record(tmp_path / "pen.mp4")
    farm, edge = new_farm()
    sent = through_the_edge(stack, farm, edge, source=str(tmp_path / "pen.mp4"))
    until(lambda: is_finished(farm))
    stand_in = served(default_weights("student"))
    assert_alike(stored(farm), identified(tmp_path / "here", lambda p: stand_in.find_in_each([p])[0], *sent))
    assert len(herd(farm)) == len(PEN.cows)
    assert {(e.frame, e.track, e.box) for e in announced(edge).values()} == {
        (s.frame, s.track, s.box) for s in stored(farm)
    }
    assert any(key.startswith("crops/") for key in farm.objects)
    assert through_the_edge(stack, farm, edge, source=str(tmp_path / "pen.mp4"))[0][PEN.seconds :] == []


def test_two_real_farms_give_what_identify_gives(real_data, stack, new_farm, tmp_path, request):
    runs, teacher, fps = [], default_teacher(), request.config.getoption("--barn-fps")
    for name in ("6.mp4", "7.mp4"):
        farm, edge = new_farm(stand_in=False)
        video = real_data / "barn_clips" / name
        runs.append((name, farm, through_the_edge(stack, farm, edge, source=str(video), fps=fps)))
    until(lambda: all(is_finished(farm) for _, farm, _ in runs), 900)
    for name, farm, sent in runs:
        assert_alike(stored(farm), identified(tmp_path / name, teacher.find, *sent))


def test_the_mask_is_applied_before_a_picture_leaves_the_farm(stack, new_farm, tmp_path):
    PEN.record(tmp_path / "pen.mp4")
    mask = Image.new("L", (480, 270))
    mask.paste(255, (0, 0, 240, 270))
    mask.save(tmp_path / "mask.png")
    camera = {"source": str(tmp_path / "pen.mp4"), "mask": tmp_path / "mask.png", "fps": 0.2}
    pictures, _ = through_the_edge(stack, *new_farm(), **camera)
    assert len(pictures) == 3
    assert all(picture[:, 256:].std() < 1 < picture[:, :224].std() for picture in pictures)


def test_a_bad_file_is_named_and_holds_up_no_other(operator, new_farm, tmp_path):
    farm, edge = new_farm()
    (tmp_path / "films").mkdir()
    (tmp_path / "films/1.mp4").touch()
    PEN.record(tmp_path / "films/2.mp4")
    edge.cameras = [Camera(name="pen", source="films", fps=0.2)]
    (tmp_path / "edge.toml").write_text(edge.text())
    assert "1.mp4: the file is empty" in operator("edge", "edge.toml", succeeds=False).stderr.splitlines()[-1]
    until(lambda: len(frames_of(farm)) == 3)


def test_poison_goes_to_the_dead_letters_and_can_be_replayed(operator, stack, new_farm):
    farm, edge = new_farm()
    early = frame(3, started_at=datetime.now(UTC) + timedelta(seconds=615))
    poison = [b"\xc1", b"", frame(1, jpeg=b"not a picture"), frame(2).model_copy(update={"format": 2}), early]
    send(edge, [frame(0), *poison, frame(4)])

    def listed(count):
        letters = lines(operator("dead-letters", "list", "--farm", edge.farm, "--json").stdout)
        return len(letters) == count and " ".join(letter["reason"] for letter in letters)

    reasons = until(lambda: listed(5))
    assert all(words in reasons for words in ("not MessagePack", "not a whole JPEG", "format", "future"))
    until(lambda: [row.sequence for row in frames_of(farm)] == [0, 4])
    assert metric(stack.settings.port(Port.INGEST), "herdmark_dead_letters_total", farm=edge.farm) == 5

    until(lambda: early.time - datetime.now(UTC) < timedelta(seconds=599))
    assert "5" in operator("dead-letters", "replay", "--farm", edge.farm).stdout
    until(lambda: [row.sequence for row in frames_of(farm)] == [0, 4, 3])
    assert "future" not in until(lambda: listed(4))


def test_galleries_are_taken_up_as_frames_flow_and_redis_refills(operator, stack, new_farm):
    farm, edge = new_farm()
    send(edge, map(frame, range(10)))
    until(lambda: len(frames_of(farm)) == 10)
    operator("name", "P-0001", "1042", "--farm", edge.farm)
    with farm.writing() as books:
        version = galleries.new_version(books, "a test").number
    with Redis.from_url(stack.settings.redis_url) as redis:
        redis.flushall()
    send(edge, map(frame, range(10, 14)))
    until(lambda: "1042" in names_in(announced(edge).values()) and len(frames_of(farm)) == 14)
    assert until(farm.shelves["coat"].current).number == version
    until(
        lambda: metric(stack.settings.port(Port.JOBS), "herdmark_gallery_version", farm=edge.farm) == version
    )


def test_an_overload_samples_the_greedy_camera_down_and_leaves_the_modest_one_alone(stack, new_farm):
    (greedy, loud), (modest, quiet) = new_farm(), new_farm()
    send(loud, [frame(0)], "frames")
    until(lambda: frames_of(greedy))
    flood = [frame(n, offset_s=n / 100, duration_s=0.01) for n in range(1, 700)]
    send(loud, flood, "frames")
    send(quiet, map(frame, range(8)), "frames")
    until(lambda: len(frames_of(greedy)) == 700)
    kinds = Counter(row.kind for row in frames_of(greedy))
    assert kinds["skipped"] > 0
    assert kinds["picture"] > 8
    assert sum(row.duration_s for row in frames_of(greedy)) == pytest.approx(7.99)
    assert [row.kind for row in frames_of(modest)] == ["picture"] * 8
    assert gaps_of(greedy) == []
    port = stack.settings.port(Port.INGEST)
    assert metric(port, "herdmark_frames_total", farm=loud.farm, outcome="skipped") == kinds["skipped"]


def test_every_service_shows_how_it_is(stack, new_farm):
    (_, edge), port = new_farm(), stack.settings.port
    send(edge, map(frame, range(8)))
    until(lambda: metric(port(Port.JOBS), "herdmark_last_frame_age_seconds", farm=edge.farm, camera="pen"))
    until(lambda: metric(port(Port.INGEST), "herdmark_frames_total", farm=edge.farm, camera="pen") == 8)
    for named in ("yes", "no"):
        assert metric(port(Port.INGEST), "herdmark_sightings_total", farm=edge.farm, named=named)
    for stage in ("segment", "pose", "embed", "store"):
        assert metric(port(Port.INGEST), "herdmark_stage_seconds_sum", stage=stage)
    assert metric(port(Port.SERVE), "herdmark_serve_replicas", deployment="Segment")
    for service in (Port.INGEST, Port.JOBS, Port.SERVE):
        for path in ("healthz", "readyz"):
            assert urllib3.request("GET", f"http://127.0.0.1:{port(service)}/{path}").status == 200
    for service in ("ingest", "jobs"):
        assert {line["service"] for line in lines(stack.daemon(service).log.read_text())} == {service}


def test_everything_keeps_to_loopback_and_asks_for_its_secret(stack):
    connections = [c for process in processes_in(stack.settings.home) for c in process.net_connections()]
    assert sum(c.status == psutil.CONN_LISTEN for c in connections) > len(Port)
    addresses = {address.ip for c in connections for address in (c.laddr, c.raddr) if address}
    assert addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert urllib3.request("POST", f"{stack.settings.serve_url}/perceive").status == 401
    assert urllib3.request("GET", f"{stack.settings.s3_url}/herdmark").status == 403
    commands = " ".join(word for process in processes_in(stack.settings.home) for word in process.cmdline())
    logs = " ".join(path.read_text() for path in stack.settings.platform.glob("logs/*"))
    for secret in (stack.settings.kafka_password, stack.settings.s3_secret_key, stack.settings.serve_token):
        assert secret not in commands + logs

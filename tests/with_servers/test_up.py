import socket

from herdmark_services.common.settings import Port, Saved
from herdmark_services.local.stack import PARTS, is_free
from scripted import herd, stored
from servers import processes_in, until
from streaming import PEN, frame, frames_of, lines, metric, send


def free_ports():
    return next(first for first in range(17000, 18000, 20) if all(map(is_free, range(first, first + 20))))


def test_a_taken_port_is_named_and_nothing_starts(herdmark, home):
    first = free_ports()
    with socket.create_server(("127.0.0.1", first + Port.REDIS)):
        done = herdmark("up", succeeds=False, HERDMARK_FIRST_PORT=str(first))
    assert f"port {first + Port.REDIS}, for redis, is in use" in done.stderr
    assert processes_in(home) == []
    statuses = lines(herdmark("status", "--json", succeeds=False).stdout)
    assert [(status["part"], status["where"]) for status in statuses] == [(part, "stopped") for part in PARTS]


def test_a_mistyped_address_is_not_saved(herdmark, home):
    address = f"redis://:hunter2@127.0.0.1:{free_ports()}"
    message = herdmark("up", succeeds=False, HERDMARK_REDIS_URL=address).stderr
    assert ("refused" in message, "hunter2" in message, Saved.read(home).given) == (True, False, {})


def test_a_failed_download_gets_one_message(herdmark, home, tmp_path):
    first = free_ports()
    deaf = dict.fromkeys(("HTTPS_PROXY", "https_proxy"), f"http://127.0.0.1:{first + 19}")
    own = {"HERDMARK_FIRST_PORT": str(first), "HERDMARK_PROGRAMS": str(tmp_path / "programs")}
    done = herdmark(
        "up", succeeds=False, **deaf, **own, RATTLER_CACHE_DIR=str(tmp_path), NO_PROXY="", no_proxy=""
    )
    assert "could not be" in done.stderr.splitlines()[-1]
    assert processes_in(home) == []


def test_a_second_ingest_on_an_operators_servers_shares_the_work(herdmark, home, stack, new_farm):
    (farm, edge), first, cameras = new_farm(), free_ports(), [f"pen {n}" for n in range(4)]
    theirs = Saved.read(stack.settings.home).local | {"kafka_servers": stack.settings.kafka_servers}
    theirs |= {key: str(getattr(stack.settings, key)) for key in ("kafka_user", "kafka_password", "kafka_ca")}
    sent = 0

    def stream():
        nonlocal sent
        send(edge, [frame(sent, camera) for camera in cameras])
        sent += 1
        until(lambda: len(frames_of(farm)) >= (sent - 1) * len(cameras))
        return sent

    try:
        until(lambda: stream() > 5)
        herdmark(
            "up", HERDMARK_FIRST_PORT=str(first), **{f"HERDMARK_{k.upper()}": v for k, v in theirs.items()}
        )
        statuses = lines(herdmark("status", "--json").stdout)
        assert [s["part"] for s in statuses if s["where"] != "external"] == ["ingest", "jobs", "api"]
        until(lambda: stream() and metric(first + Port.INGEST, "herdmark_frames_total", farm=edge.farm) > 4)
        stream()
    finally:
        herdmark("down")
    assert processes_in(home) == []
    stream()
    until(lambda: len(frames_of(farm)) == sent * len(cameras))
    for camera in cameras:
        assert [row.sequence for row in frames_of(farm, camera=camera)] == list(range(sent))
    assert len({frozenset((s.frame, s.track) for s in stored(farm) if s.camera == c) for c in cameras}) == 1
    assert len(herd(farm)) == len(PEN.cows)

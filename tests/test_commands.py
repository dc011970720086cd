"""The installed command, with the real teacher, on simulated video and photographs."""

import json
import shutil
import signal
import socket
import subprocess
import time
from dataclasses import replace

import av
import numpy as np
import pytest
from PIL import Image

from conftest import HERDMARK
from herdmark.sim.clip import Clip, herd_of, solid_cow
from herdmark.sim.coat import BLACK
from herdmark.sim.yard import yard
from herdmark.vision.cutout import box_of
from herdmark.vision.detections import box_iou
from scripted import film, herd, standing, stored

KEYS = {"source", "frame", "offset_s", "time", "track", "animal", "provisional", "confidence", "box",
        "behaviour", "side", "orientation"}  # fmt: skip


@pytest.fixture(scope="module")
def clip():
    rng = np.random.default_rng(7)
    return Clip(herd_of(["a", "b"], rng) | {"black": solid_cow(BLACK, rng)}, 8, seed=7, width=640)


@pytest.fixture(scope="module")
def video(clip, tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "Pen <b> é.MP4"
    clip.record(path)
    return path


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def sightings(out):
    return lines((out / "sightings.jsonl").read_text())


def test_identify_names_reports_and_stores_once(herdmark, video, tmp_path):
    farm, out = "<i>Home</i> & away", tmp_path / "out"
    done = herdmark("identify", video, "--farm", farm, "--out", out, "--start", "2026-03-01T14:30+01:00")
    first = sightings(out)
    assert all(set(line) >= KEYS and line["source"] == video.name for line in first)
    assert {line["frame"] for line in first} == set(range(0, 24, 3))
    assert first[-1]["time"] == "2026-03-01T13:30:07Z"
    assert {line["animal"] for line in first} == {"P-0001", "P-0002", None}
    assert "too little pattern" in done.stdout
    with av.open(out / "Pen <b> é.annotated.mp4") as annotated:
        stream = annotated.streams.video[0]
        assert (stream.codec_context.name, stream.pix_fmt) == ("h264", "yuv420p")
        assert annotated.duration / av.time_base == pytest.approx(8, abs=0.4)

    herdmark("name", "P-0001", "<script>1</script>", "--farm", farm)
    herdmark("identify", video, "--farm", farm, "--out", out)
    assert lines(herdmark("sightings", "--farm", farm, "--json").stdout) == sightings(out)
    assert len(sightings(out)) == len(first)
    page = (out / "report.html").read_text()
    assert "&lt;script&gt;1" in page
    assert "too little pattern" in page
    assert not any(text in page for text in ("<script", "<i>Home", "Pen <b>", "://"))


def test_ctrl_c_writes_what_was_done_and_the_next_run_carries_on(herdmark, farm, video, tmp_path):
    arguments = ["identify", video, "--farm", "home", "--out", tmp_path / "out"]
    # A shell that runs the tests in the background would hand down an ignored SIGINT.
    process = subprocess.Popen(
        [HERDMARK, *arguments], preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    while process.poll() is None and not stored(farm):
        time.sleep(0.1)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    assert 0 < len(sightings(tmp_path / "out")) == len(stored(farm)) < 20
    assert "stopped early" in (tmp_path / "out/report.html").read_text()
    herdmark(*arguments)
    assert len({line["frame"] for line in sightings(tmp_path / "out")}) == 8


def test_a_mask_hides_an_animal_and_a_cut_video_is_told_of(herdmark, video, tmp_path):
    (tmp_path / "cut.mp4").write_bytes(video.read_bytes()[: video.stat().st_size * 2 // 3])
    Image.fromarray(np.indices((360, 640))[1] < 320).save(tmp_path / "mask.png")
    done = herdmark(
        "identify",
        tmp_path,
        "--farm",
        "home",
        "--out",
        tmp_path / "out",
        "--mask",
        tmp_path / "mask.png",
        "--fps",
        0.3,
    )
    assert done.stderr.count("cut short") == 1
    assert 0 < max(line["box"][2] for line in sightings(tmp_path / "out")) < 330


def test_enrolled_from_close_crops_she_is_known_in_a_whole_photograph(herdmark, farm, clip, tmp_path):
    cows = herd_of(["0042", "Zoë", "stranger"], np.random.default_rng(8))
    for name, cow in cows.items():
        (tmp_path / "herd" / name).mkdir(parents=True)
        for second, rendering in enumerate(replace(clip, cows={name: cow}, seconds=5, fps=1).renderings()):
            photograph = Image.fromarray(rendering.picture)
            if second == 3:
                photograph.save(tmp_path / f"{name}.jpg")
            elif name != "stranger" and second != 1:
                photograph.crop(box_of(rendering.figures[0].mask)).save(
                    tmp_path / "herd" / name / f"{second}.png"
                )
    assert "version 1" in herdmark("enroll", tmp_path / "herd", "--farm", "home").stdout
    (tmp_path / "again/Zoë").mkdir(parents=True)
    shutil.copy(tmp_path / "herd/Zoë/0.png", tmp_path / "again/Zoë")
    assert "Nothing new" in herdmark("enroll", tmp_path / "again", "--farm", "home").stdout

    files = [tmp_path / f"{name}.jpg" for name in cows]
    matches = lines(herdmark("match", *files, "--farm", "home", "--json").stdout)
    assert [(m["file"], m["animal"]) for m in matches] == list(
        zip(map(str, files), ["0042", "Zoë", None], strict=True)
    )
    assert all(
        len(m["candidates"]) == 2 and m["confidence"] == m["candidates"][0]["confidence"] for m in matches
    )

    herdmark("identify", *files, "--farm", "home", "--out", tmp_path / "out")
    assert [line["animal"] for line in sightings(tmp_path / "out")] == ["0042", "Zoë", None]
    assert json.loads(herdmark("evaluate", tmp_path / "herd", "--json").stdout)["rank"]["1"]["value"] == 1

    [enrolment] = lines(herdmark("herd", "log", "--farm", "home", "--json").stdout)
    herdmark("herd", "undo", enrolment["change"], "--farm", "home")
    assert herd(farm) == []


def test_cows_are_found_at_night_and_a_picture_too_dark_is_not_an_empty_pen(herdmark, tmp_path):
    night = yard(np.random.default_rng([7, 7]), (360, 640), night=True)
    Image.fromarray(night.picture).save(tmp_path / "night.png")
    Image.fromarray(night.picture // 40).save(tmp_path / "black.png")
    done = herdmark("identify", tmp_path, "--farm", "home", "--out", tmp_path / "out")
    boxes = np.array([line["box"] for line in sightings(tmp_path / "out") if line["source"] == "night.png"])
    true = np.array([box_of(figure.mask) for figure in night.figures if figure.visible > 0.5])
    assert len(true) > 2
    assert np.mean(box_iou(true, boxes).max(1) > 0.5) >= 0.7
    for told in (done.stdout, (tmp_path / "out/report.html").read_text()):
        assert "black.png: detection is unreliable" in told
        assert "night.png: detection" not in told


def test_bad_input_gets_one_message_and_harms_nothing(herdmark, farm, video, tmp_path):
    before = film(farm, "earlier", standing("a"))
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "bare").mkdir()
    Image.new("L", (10, 10), 255).save(tmp_path / "small.png")
    identify = ["identify", "--farm", "home", "--out", tmp_path / "out"]
    for arguments, message in [
        ([*identify, video, tmp_path / "empty.mp4"], "empty.mp4: the file is empty"),
        ([*identify, tmp_path / "nowhere"], "nowhere: no such file or folder"),
        ([*identify, tmp_path / "bare"], "bare: the folder holds no videos or pictures"),
        ([*identify, video, "--mask", tmp_path / "small.png"], "small.png: the mask is 10×10"),
        ([*identify, video, "--fps", "nan"], "--fps"),
        ([*identify, video, "--start", "01/02/2026"], "--start"),
        (["enroll", tmp_path / "nowhere", "--farm", "home"], "nowhere: no such folder"),
        (["match", video, "--farm", "home"], "not a JPEG"),
        (["name", "nobody", "1", "--farm", "home"], "nobody: home has no animal"),
    ]:
        [line] = herdmark(*arguments, succeeds=False).stderr.splitlines()
        assert message in line
    assert stored(farm) == before
    assert not (tmp_path / "out").exists()


def test_a_failed_download_gets_one_message(herdmark, home, video, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        hub = {
            "HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
        }
        done = herdmark("identify", video, "--farm", "home", "--out", tmp_path / "out", succeeds=False, **hub)
    [line] = done.stderr.splitlines()
    assert "facebook/detr-resnet-50: the model could not be downloaded" in line
    assert not home.exists()

"""Each page's commands are run as written, on small simulated files. Only trainings are cut short."""

import json
import os
import re
import shutil
import socket
import subprocess
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest

from adapting import SETTINGS, given_a_poor_model, glimpses, plant
from conftest import HERDMARK
from herdmark.herd.farm import embedded_farm
from herdmark.weights import default_weights
from labelled import coco, write_frames, write_herd
from manual import PAGES, ROOT, commands_in, shell_of
from photographed import close_up, given_a_poor_close_up_model, saved, write_close_ups
from pigs import glimpse, recorded, walks, write_backs
from scripted import film, herd, standing
from streaming import PEN
from taught import camera_of

WITH_SERVERS = {"platform.md", "edge.md"}  # in with_servers/test_platform_manual.py


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    PEN.record(path := tmp_path_factory.mktemp("video") / "pen.mp4")
    return path


@pytest.fixture
def follow(herdmark, farm, video, tmp_path, monkeypatch):
    """Runs a page's commands, with `settings` added to those that train. Returns what each printed."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(video, "pen.mp4")
    with farm.writing() as books:  # It stands in for the teacher, which takes seconds a frame.
        books.row.models = farm.models | {"segment": farm.objects.put("models", default_weights("student"))}

    def follow(page, settings=None, part=slice(None)):
        brief = [word for name, value in (settings or {}).items() for word in ("--set", f"{name}={value}")]
        return [
            console(running, words)
            if words[0] == "console"
            else herdmark(*words, *brief * (words[0] in ("train", "adapt", "distil")), typed="y\n").stdout
            for words in commands_in(ROOT / page)[part]
        ]

    with ExitStack() as running:
        yield follow


def console(running, words):
    """Returns its address."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        command = [HERDMARK, *words, "--port", str(free.getsockname()[1])]
    process = running.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    running.callback(process.terminate)
    return next(found[0] for line in process.stdout if (found := re.search(r"http://[\d.:]+", line)))


def test_every_page_with_commands_is_followed_here():
    followed = set(re.findall(r'"(?:docs/)?([\w-]+\.md)"', Path(__file__).read_text()))
    assert {page.name for page in PAGES if commands_in(page)} == followed | WITH_SERVERS


@pytest.mark.parametrize("page", ["README.md", "docs/first-hour.md"])
def test_from_a_video_to_a_named_cow(follow, farm, page):
    Path("herd.csv").write_text("ID,PEN\n1042,3\n")
    follow(page)
    assert herd(farm) == ["1042", "P-0002", "P-0003"]


def test_identifying_naming_enrolling_and_exporting(follow, farm):
    shutil.copy(write_herd(Path("cows"), "ab", 3) / "b/0.png", "photo.jpg")
    follow("docs/identify.md")
    assert json.loads(follow("docs/herd.md")[-1])["animal"] == "b"
    assert "1042" in herd(farm)
    follow("docs/days.md")
    assert "2026-03-31" in Path("days.csv").read_text()


def test_the_console_answers_to_a_new_key(follow):
    address, added = follow("docs/console.md")
    [curl] = re.findall(r"^curl .+", shell_of(ROOT / "docs/console.md"), re.M)
    environment = os.environ | {"KEY": max(added.split(), key=len), "no_proxy": "127.0.0.1"}
    answer = subprocess.check_output(
        curl.replace("http://127.0.0.1:8000", address), shell=True, env=environment
    )
    assert [farm["name"] for farm in json.loads(answer)["items"]] == ["home"]


def test_backs(follow):
    write_backs(Path("pigs"), "ab", range(4))
    recorded(Path("pass.db3"), [glimpse("b", 9)] * 3)
    recorded(Path("alley.db3"), walks("a"))
    assert re.search(r"pass.db3\W+b\b", follow("docs/backs.md")[1])
    assert '"animal":"a"' in Path("result/sightings.jsonl").read_text().replace(" ", "")


def test_close_ups(follow, farm):
    write_close_ups(Path("cows"), "muzzle", ["1042", "b"], range(2))
    saved(close_up("muzzle", "1042", 5), Path("photo.jpg"))
    _, matched, verified = follow("docs/close-ups.md", part=slice(3))
    assert ("1042" in matched, "yes" in verified) == (True, True)


@pytest.mark.parametrize(("modality", "line"), [("face", 3), ("muzzle", 4)])
def test_training_on_close_ups(follow, farm, modality, line):
    poor = given_a_poor_close_up_model(farm, modality).models[modality]
    write_close_ups(Path("cows"), modality, "abcdefgh", range(4))
    brief = {"network": "compact", "steps": 2, "examples": 4, "trials": 1, "learning_rate": 1e-5}
    follow("docs/close-ups.md", brief, slice(line, line + 1))
    with farm.reading() as books:
        assert books.model_for(modality) != poor


def test_training_and_going_back(follow, farm):
    poor = given_a_poor_model(farm).models["coat"]
    write_herd(Path("cows"), "abcdef", 4)
    follow("docs/training.md", {"steps": 2, "examples": 1})
    assert Path("run/report.html").exists()
    with farm.reading() as books:
        assert books.model == poor


def test_adapting(follow, farm):
    plant(given_a_poor_model(farm), glimpses())
    write_herd(Path("cows"), "abcde", 3)
    for seed, folder in enumerate("nsw"):
        write_herd(Path(folder), "ab", 8, seed + 1)
    printed = follow("docs/adapting.md", SETTINGS)
    assert [name in text for name, text in zip(("home", "south", "west"), printed, strict=True)] == [True] * 3


def test_students(follow, farm):
    for seconds, day in enumerate(("monday", "tuesday", "wednesday"), 10):
        replace(PEN, seconds=seconds + 4).record(Path(f"{day}.mp4"))
    follow("docs/students.md", {"steps": 60, "examples": 2})
    assert camera_of(farm, "pen 1").unaudited > 0


def test_evaluating(follow):
    pictures = sorted(write_herd(Path("cows"), "abc", 4).glob("*/*"))
    rows = [f"{path},{path.parent.name},{'train' if path.stem < '2' else 'test'}" for path in pictures]
    Path("index.csv").write_text("\n".join(["file,animal,split", *rows]))
    write_frames(Path("frames"), {"0.jpg": next(iter(PEN.renderings()))}, coco)
    assert json.loads(follow("docs/results.md")[-1])["mask_ap50"] > 0.5
    assert Path("report/report.html").exists()


def test_backup_and_restore(herdmark, farm, tmp_path, monkeypatch):
    film(farm, "pen", standing("a", "b"))
    for command, folder in commands_in(ROOT / "docs/runbook.md"):
        herdmark(command, tmp_path / folder.lstrip("/"))
        monkeypatch.setenv("HERDMARK_HOME", str(tmp_path / "empty"))
    assert herd(embedded_farm(tmp_path / "empty", "home")) == ["P-0001", "P-0002"]

"""Pigs, from depth files to names."""

import json
from datetime import timedelta
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from herdmark.errors import HerdmarkError
from herdmark.frames.files import DEPTH_FILES, pictures_by_animal
from herdmark.frames.frame import Moment
from herdmark.herd import galleries, log, references, streams
from herdmark.herd.sightings import sightings_in
from herdmark.pipeline import backs, flow, naming
from herdmark.pipeline.intake import take_in
from herdmark.pipeline.local import LocalStages
from herdmark.pipeline.lookup import look_up
from herdmark.pipeline.readers import local_reader
from herdmark.training import promotion, run
from herdmark.training.recipe import read_recipe
from pigs import ALLEY, FPS, MORNING, glimpse, pig, recorded, walks, write_backs
from streaming import lines

passes = count()


def reader_of(farm):
    farm.adopt("dorsal")
    return local_reader("dorsal", farm.weights)


def enrolled(farm, folder):
    files = [(name, path) for name, own in pictures_by_animal(folder, DEPTH_FILES).items() for path in own]
    return take_in(farm, reader_of(farm), files, lambda path, why: pytest.fail(f"{path}: {why}"))


def passing(farm, *pigs, days=0, frames=5):
    """One after the other, in the very same place. Returns each sighting's name."""
    rng, stages = np.random.default_rng(number := next(passes)), LocalStages.of(farm, None)
    farm.adopt("dorsal")
    with farm.writing() as books:
        stream = streams.open_stream(
            books, str(number), "alley", "", "alley", False, MORNING + timedelta(days)
        )
    for sequence, each in enumerate(each for each in pigs for _ in range(frames)):
        depth = ALLEY.frame([ALLEY.placed(each.skin, round(10 * days), 0, rng)], rng)
        flow.record(farm, stream.id, Moment(sequence, sequence / FPS, 1 / FPS), stages.backs(depth))
    flow.finish(farm, stream.id, None)
    with farm.reading() as books:
        return [sighting.animal for sighting in sightings_in(books, stream)]


def learned(farm):
    with farm.reading() as books:
        return [r for r in galleries.active_references(books, modality="dorsal") if r.origin == "machine"]


@pytest.fixture
def pen(farm, tmp_path):
    enrolled(farm, write_backs(tmp_path / "pen", "abc", range(100, 104)))
    return farm


def test_the_commands_enrol_match_and_identify(herdmark, tmp_path):
    options = ("--farm", "home", "--modality", "dorsal")
    recorded(write_backs(tmp_path / "pen", "ab", range(3)) / "c/pass.db3", walks("cc"))
    assert "Gallery version 1" in herdmark("enroll", tmp_path / "pen", *options).stdout
    asked = sorted(write_backs(tmp_path / "asked", "abcz", [9]).glob("*/*"))
    (empty := tmp_path / "asked/empty.png").write_bytes(ALLEY.frame([], np.random.default_rng(0)).png())
    matches = lines(herdmark("match", *asked, empty, *options, "--json").stdout)
    assert [match["animal"] for match in matches] == ["a", "b", "c", None, None]
    assert matches[-1]["reason"] == "no animal is in view"

    herdmark(
        "identify", recorded(tmp_path / "alley.db3", walks("ca", 1)), *options[:2], "--out", tmp_path / "out"
    )
    seen = [json.loads(line) for line in (tmp_path / "out/sightings.jsonl").read_text().splitlines()]
    assert list(dict.fromkeys((s["track"], s["animal"]) for s in seen)) == [(1, "c"), (2, "a")]
    assert seen[0]["time"].startswith("2026-03-01T08:00:0")
    assert [seen[-1][f"{name}_m"] for name in ("length", "width", "height")] == pytest.approx(
        list(pig("a").size), rel=0.15
    )
    assert "Back length" in (tmp_path / "out/report.html").read_text()


def test_a_recording_of_two_pigs_is_not_enrolled_as_one(pen, tmp_path):
    [match] = look_up(pen, reader_of(pen), [recorded(tmp_path / "two.db3", walks("ab"))])
    assert (match.animal, match.reason) == (None, "the recording shows more than one animal")


def test_a_stranger_in_the_queue_does_not_inherit_the_name_before_her(pen):
    assert passing(pen, pig("a"), pig("z"), pig("b"), frames=3) == ["a"] * 3 + [None] * 3 + ["b"] * 3


def test_an_unknown_pig_gets_a_provisional_name_that_lasts_until_she_is_enrolled(farm, tmp_path):
    assert {*passing(farm, pig("a")), *passing(farm, pig("a"), days=1)} == {"P-0001"}
    assert enrolled(farm, write_backs(tmp_path / "pen", "a", range(3))).merged == {"P-0001": "a"}


def test_sure_passes_refresh_her_references_twice_a_day_and_the_oldest_go(pen, monkeypatch):
    monkeypatch.setattr(references, "NEWEST_BACKS", 3)
    monkeypatch.setattr(naming, "NEW_REFERENCE", 1)  # so that every pass has something to add
    passing(pen, pig("a"), days=0, frames=3)
    before = learned(pen)
    passing(pen, pig("a"), days=0.1, frames=3)
    assert len(learned(pen)) == len(before) > 0
    for days in (6, 12, 18, 24):
        assert set(passing(pen, pig("a").grown(days, 0), days=days, frames=3)) == {"a"}
    assert len(learned(pen)) == 3
    assert min(row.id for row in learned(pen)) > max(row.id for row in before)


def test_a_model_that_is_rolled_back_takes_its_lessons_with_it(pen, tmp_path, monkeypatch):
    monkeypatch.setattr(naming, "NEW_REFERENCE", 1)
    recipe = read_recipe("dorsal").tried({"steps": 2, "batch": 16, "examples": 1})
    job = run.Job.prepared(pen, recipe, write_backs(tmp_path / "data", "defgh", range(3)))
    key = pen.objects.put("models", run.train(pen, job, lambda *_: None))
    promotion.promote(pen, "dorsal", key, pen.models["dorsal"])
    assert set(passing(pen, pig("b"))) == {"b"}
    assert learned(pen)
    promotion.roll_back(pen, "dorsal")
    assert not learned(pen)
    (path := tmp_path / "data/b.png").write_bytes(glimpse("b", 50).png())
    assert [match.animal for match in look_up(pen, reader_of(pen), [path])] == ["b"]
    with pen.reading() as books:
        assert len(log.labels(books)) == 3


def test_a_second_pig_late_in_a_long_recording_is_noticed(pen, monkeypatch):
    found = {name: backs.backs_in(glimpse(name)) for name in "ab"}
    frames = [SimpleNamespace(depth=name) for name in "a" * 1200 + "b" * 600]
    monkeypatch.setattr(backs, "open_depth", lambda *_: SimpleNamespace(frames=lambda _: frames))
    monkeypatch.setattr(backs, "backs_in", found.get)
    assert reader_of(pen).subject("long.db3").reason == "the recording shows more than one animal"


def test_a_model_is_never_measured_on_one_pass_against_itself(pen, tmp_path):
    for name in "ab":
        recorded(tmp_path / "data" / name / "only.db3", [glimpse(name)] * 4)
    with pytest.raises(HerdmarkError, match="two pictures each"):
        run.Job.prepared(pen, read_recipe("dorsal"), tmp_path / "data")

"""The path from a recipe to a live model: the loop, the gate, promotion and the way back."""

import signal
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch

from conftest import HERDMARK
from herdmark.coat.inception import InceptionNetwork
from herdmark.errors import HerdmarkError
from herdmark.frames.writer import VideoWriter
from herdmark.gallery.calibration import Calibration
from herdmark.herd import galleries, registry
from herdmark.herd.farm import ModelChangedError, embedded_farm
from herdmark.labels.scene import mask_of
from herdmark.pipeline import corrections
from herdmark.pipeline.identify import Options, identify, sources_in
from herdmark.pipeline.local import LocalStages
from herdmark.pipeline.lookup import look_up
from herdmark.pipeline.photographs import Photographs
from herdmark.training import promotion, run
from herdmark.training.gate import Check, Verdict
from herdmark.training.loop import Training
from herdmark.training.pretrain import LESSONS
from herdmark.training.recipe import Recipe, read_recipe
from herdmark.weights import Card, default_weights
from herdmark.weights.networks import network_of, pack
from herdmark.weights.teacher import default_teacher
from labelled import coco, via, write_frames, write_herd
from scripted import film, herd, names_in, standing, stored
from servers import until
from streaming import PEN, lines, pictures

QUICK = ("--set", "steps=6", "--set", "examples=1")


@pytest.fixture(scope="module")
def cows(tmp_path_factory):
    return write_herd(tmp_path_factory.mktemp("data") / "cows", "abcdefgh", 8)


@pytest.fixture(scope="module")
def frames():
    return {f"{n}.jpg": rendering for n, rendering in enumerate(replace(PEN, seconds=20).renderings())}


def states(farm):
    with farm.reading() as books:
        return [registry.state_of(books, model) for model in registry.models(books)]


def papers_untrained(farm):
    """Its embeddings have another length, so any that met the default model's would fail."""
    calibration = Calibration(slope=20, offset=-15, too_plain=1)
    changes = {"network": "paper", "input_size": (32, 32), "calibration": calibration}
    card = Card.of(default_weights("coat")).model_copy(update=changes)
    return farm.objects.put("models", pack(InceptionNetwork(32), card))


@pytest.mark.parametrize("name", sorted(path.stem for path in Recipe.built_in.glob("*.toml")))
def test_each_built_in_recipe_is_what_its_name_says(name):
    recipe = read_recipe(name)
    assert name == recipe.family + {"compact": "", "mhaff": "-ccomaml"}.get(
        recipe.network, f"-{recipe.network}"
    )


def test_a_resumed_run_ends_as_an_unbroken_one():
    def begun():
        torch.manual_seed(0)
        return Training(
            LESSONS["outline"](Recipe(family="outline", examples=4, batch=2, steps=6, learning_rate=0.01))
        )

    whole, broken, resumed = begun(), begun(), begun()
    list(whole.steps())
    list(zip(range(3), broken.steps(), strict=False))
    resumed.resume(broken.checkpoint())
    assert len(list(resumed.steps())) == 3
    assert resumed.losses == whole.losses
    torch.testing.assert_close(resumed.lesson.state_dict(), whole.lesson.state_dict())


@pytest.mark.parametrize(
    ("gains", "veto", "passed"),
    [([], None, False), ([0], None, False), ([-0.01], None, False), ([0.1, -0.01], None, True),
     ([0.3, -0.05], None, False), ([0.1], "it names strangers", False)],
)  # fmt: skip
def test_the_gates_rule(gains, veto, passed):
    checks = [Check(evidence="", measure="", live=0.5, new=0.5 + gain, veto=veto) for gain in gains]
    assert Verdict(checks=checks).passed == passed


def test_a_killed_run_resumes_and_an_animal_enrolled_meanwhile_survives_promotion_and_rollback(
    herdmark, home, farm, cows, tmp_path
):
    with farm.writing() as books:  # The farm's model is a poor one, so that a short run beats it.
        books.row.models = farm.models | {"coat": papers_untrained(farm)}
    poor = farm.models["coat"]
    arguments = [
        "train",
        "coat",
        "--data",
        cows,
        "--farm",
        "home",
        *QUICK,
        "--set",
        "steps=30",
        "--set",
        "checkpoint_s=0",
    ]

    def checkpoint():
        with farm.reading() as books:
            return [model.checkpoint for model in registry.models(books) if model.checkpoint]

    with subprocess.Popen([HERDMARK, *arguments]) as process:
        until(checkpoint)
        process.send_signal(signal.SIGKILL)
    done_before = len(safetensors.torch.load(farm.objects.get(checkpoint()[0]))["losses"])
    assert (states(farm), 0 < done_before < 30) == (["unfinished"], True)
    photographs = sorted(write_herd(tmp_path / "new", ["1042", "1043"], 6, seed=5).glob("*/5.png"))
    herdmark("enroll", tmp_path / "new", "--farm", "home")

    done = herdmark(*arguments, "--out", tmp_path / "run")
    assert "Resuming model 1" in done.stderr
    assert f"Step {done_before} of" not in done.stderr
    assert (states(farm), checkpoint()) == (["live"], [])
    assert read_recipe(str(tmp_path / "run/recipe.toml")).steps == 30
    assert len((tmp_path / "run/curve.csv").read_text().splitlines()) == 31
    assert "<b>passed</b>" in (tmp_path / "run/report.html").read_text()

    def matched():
        reopened = embedded_farm(home, "home")
        return [
            m.model_dump()
            for m in look_up(reopened, Photographs(default_teacher(), reopened.weights), photographs)
        ]

    assert [match["animal"] for match in matched()] == ["1042", "1043"]
    herdmark("model", "rollback", "--farm", "home")
    assert [match["candidates"][0]["animal"] for match in matched()] == ["1042", "1043"]
    assert (states(farm), embedded_farm(home, "home").models["coat"]) == (
        ["passed"],
        poor,
    )
    herdmark("model", "promote", 1, "--farm", "home")
    assert [
        model["state"] for model in lines(herdmark("model", "list", "--farm", "home", "--json").stdout)
    ] == ["live"]


def test_a_worse_model_is_refused(herdmark, farm, cows):
    before = dict(farm.models)
    done = herdmark(
        "train", "coat-paper", "--data", cows, "--farm", "home", *QUICK, "--set", "side=32", succeeds=False
    )
    assert "the gate refused model 1" in done.stderr.splitlines()[-1]
    assert not run.judge(farm, run.course_of(read_recipe("coat")), 1, [], []).passed
    with farm.reading() as books:
        assert (books.row.models, states(farm)) == (before, ["refused"])


def test_a_model_with_too_little_to_measure_it_on_is_refused(farm, tmp_path):
    job = run.Job.prepared(
        farm, read_recipe("coat", {"steps": 2, "examples": 1}), write_herd(tmp_path / "few", "abc", 3)
    )
    with farm.writing() as books:
        job = replace(
            job, number=registry.begin(books, job.digest, job.recipe.model_dump(), job.data, job.marks).number
        )
    run.train(farm, job, lambda *_: None)
    course = run.course_of(job.recipe)
    verdict = run.judge(farm, course, 1, job.held_out, job.examples)
    assert (verdict.passed, str(verdict), states(farm)) == (
        False,
        "there is too little to measure it on",
        ["refused"],
    )


def test_an_index_limits_training_to_its_train_rows(farm, cows, tmp_path):
    rows = [
        f"{path},{path.parent.name},{'Test' if path.parent.name > 'e' else 'Train'}"
        for path in cows.glob("*/*")
    ]
    (tmp_path / "index.csv").write_text("\n".join(["File,Animal,Split", *rows]))
    job = run.Job.prepared(farm, read_recipe("coat"), tmp_path)
    trained, held = ({portrait.animal for portrait in part} for part in (job.examples, job.held_out))
    assert (trained | held, trained & held, len(held)) == (set("abcde"), set(), 3)


def test_two_models_embeddings_never_meet_and_no_name_is_lost(farm, home):
    before, stale = film(farm, "first", standing("a", "b")), embedded_farm(home, "home")
    before += film(farm, "second", standing("a"))
    promotion.promote(farm, "coat", key := papers_untrained(farm), farm.models["coat"])
    with farm.writing() as books:
        assert galleries.live(books).embeddings(...).shape[1] == 33
        assert farm.manifest("coat", galleries.current(books).manifest).model == key
        with pytest.raises(HerdmarkError, match="made by another model"):
            corrections.roll_back(books)
        with pytest.raises(ModelChangedError):
            books.require_model(stale.models["coat"])
        corrections.doubt(books, set(galleries.live(books).herd.tolist()))
    with pytest.raises(HerdmarkError, match="changed meanwhile"):
        promotion.promote(farm, "coat", papers_untrained(farm), stale.models["coat"])
    assert film(farm, "first", []) + film(farm, "second", []) == before
    promotion.roll_back(farm, "coat")
    with pytest.raises(HerdmarkError, match="no earlier coat model"):
        promotion.roll_back(farm, "coat")
    assert (stored(farm), herd(farm)) == (before, ["P-0001", "P-0002"])


def test_identify_carries_on_when_another_model_is_promoted(farm, home, tmp_path):
    PEN.record(tmp_path / "pen.mp4")
    with farm.writing() as books:
        books.row.models = farm.models | {"segment": farm.objects.put("models", default_weights("student"))}
    other, [source] = embedded_farm(home, "home"), sources_in([tmp_path / "pen.mp4"])
    card = Card.of(other.weights("coat")).model_copy(update={"training_data": "the same again"})
    twin = other.objects.put("models", pack(network_of(other.weights("coat")), card))
    for moment in identify(farm, LocalStages.of(farm, None), source, Options()):
        if moment.sequence == 7:
            promotion.promote(other, "coat", twin, other.models["coat"])
    assert len({sighting.frame for sighting in stored(farm)}) == PEN.seconds
    assert (farm.models["coat"], len(herd(farm))) == (twin, 3)
    assert names_in(s for s in stored(farm) if s.frame > 7) - {None}


def test_a_segmenter_is_trained_on_polygons_and_takes_over_if_it_is_better(herdmark, farm, frames, tmp_path):
    write_frames(tmp_path / "data/train", dict(list(frames.items())[:14]), via)
    write_frames(tmp_path / "data/val", dict(list(frames.items())[14:]), coco)
    blind = network_of(default_weights("segment"))
    blind.trust.fill_(-50)
    with farm.writing() as books:
        books.row.models = farm.models | {
            "segment": farm.objects.put("models", pack(blind, Card.of(default_weights("segment"))))
        }
    herdmark(
        "train",
        "segment",
        "--data",
        tmp_path / "data",
        "--farm",
        "home",
        *QUICK,
        "--set",
        "learning_rate=1e-4",
    )
    assert (
        lines(herdmark("evaluate", tmp_path / "data/val", "--farm", "home", "--json").stdout)[0]["mask_ap50"]
        > 0.8
    )


def test_a_video_with_no_labels_is_labelled_by_the_teacher(farm, frames, tmp_path):
    with VideoWriter(tmp_path / "pen.mp4", 1) as video:
        video.add(pictures()[0], 0)
    [scene] = run.Job.prepared(farm, read_recipe("segment"), tmp_path / "pen.mp4").examples
    taught, true = (
        np.any(list(map(mask_of, scene.masks)), 0),
        np.any([f.mask for f in frames["0.jpg"].figures], 0),
    )
    assert scene.by_teacher
    assert (taught & true).sum() / (taught | true).sum() > 0.7


def test_bad_data_gets_one_message_before_training_starts(herdmark, farm, cows, frames, tmp_path):
    write_herd(tmp_path / "one", "a", 3)
    (write_herd(tmp_path / "broken", "ab", 3) / "b/1.png").write_bytes(b"\x89PNG")
    polygons = write_frames(tmp_path / "polygons", {"0.jpg": frames["0.jpg"]}, via)
    for recipe, data, message in [
        ("coat", tmp_path / "one", "one: training needs two numbered animals"),
        ("coat", tmp_path / "broken", "1.png: not a JPEG"),
        ("coat", None, "home: training needs two numbered animals"),
        ("pose", polygons, "polygons: no animal in it has keypoints"),
        ("segment", tmp_path / "nowhere", "nowhere: no such"),
    ]:
        with pytest.raises(HerdmarkError, match=message):
            run.Job.prepared(farm, read_recipe(recipe), data)
    for arguments, message in [
        (["horns"], "horns: no such file; the built-in recipes are coat,"),
        (["coat", "--set", "stpes=3"], "stpes: Extra inputs"),
    ]:
        [line] = herdmark(
            "train", *arguments, "--data", cows, "--farm", "home", succeeds=False
        ).stderr.splitlines()
        assert message in line
    assert states(farm) == []


def test_the_evaluation_report_shows_views_confusions_and_a_map(herdmark, tmp_path):
    folder = write_herd(tmp_path / "<b>cows", ["<i>1", "2", "3"], 8)
    for number in range(4):  # Some of one animal's pictures lie in another's folder.
        (folder / f"2/{number}.png").rename(folder / f"3/wrong {number}.png")
    [result] = lines(herdmark("evaluate", folder, "--out", tmp_path / "out", "--json").stdout)
    assert sum(group["queries"] for group in result["by_behaviour"].values()) == result["queries"]
    assert {name for pair in result["confused"] for name in (pair["animal"], pair["taken_for"])} == {"2", "3"}
    page = (tmp_path / "out/report.html").read_text()
    assert (page.count("<circle"), page.count("<img")) == (result["queries"], 3 * len(result["confused"]))
    assert not any(text in page for text in ("<i>1", "<b>cows"))

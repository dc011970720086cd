"""Enrolling, matching and verifying by face and muzzle."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from herdmark.errors import HerdmarkError
from herdmark.frames.picture import read_picture
from herdmark.herd import animals, galleries, log
from herdmark.modalities import CLOSE_UPS
from herdmark.pipeline import corrections
from herdmark.pipeline.lookup import Lookup
from herdmark.sim.clutter import jumble
from herdmark.sim.phone import phone_picture
from photographed import close_up, cow, enrolled, matched, reader_of, saved, write_close_ups
from scripted import film, herd, standing
from streaming import lines


def names_given(farm, modality, folder):
    paths = sorted(folder.glob("*/*"))
    return [
        (path.parent.name, m.animal) for path, m in zip(paths, matched(farm, modality, paths), strict=True)
    ]


def test_the_commands_keep_one_record_of_her_whatever_she_is_known_by(herdmark, farm, tmp_path):
    film(farm, "video", standing("a"))
    with farm.writing() as books:
        animals.rename(books, animals.called(books, "P-0001"), "a")
    enrolled(farm, "face", write_close_ups(tmp_path / "faces", "face", "ab", range(3)))
    known = write_close_ups(tmp_path / "muzzles", "muzzle", "ac", range(3))
    assert (
        "Gallery version 1: 6 new"
        in herdmark("enroll", known, "--farm", "home", "--modality", "muzzle").stdout
    )
    listed = lines(herdmark("herd", "list", "--farm", "home", "--json").stdout)
    assert {row["animal"]: row["known_by"] for row in listed} == {
        "a": ["coat", "face", "muzzle"],
        "b": ["face"],
        "c": ["muzzle"],
    }
    asked = sorted(write_close_ups(tmp_path / "asked", "muzzle", "acd", [9]).glob("*/*"))
    options = ("--farm", "home", "--modality", "muzzle", "--json")
    assert [line["animal"] for line in lines(herdmark("match", *asked, *options).stdout)] == ["a", "c", None]
    verdicts = [line["verdict"] for line in lines(herdmark("verify", "a", *asked, *options).stdout)]
    assert verdicts[:2] == ["yes", "no"]
    assert verdicts[2] != "yes"
    with pytest.raises(HerdmarkError, match="her muzzle is not enrolled"):
        Lookup(farm, "muzzle", (reader := reader_of(farm, "muzzle")).model).verify("b", asked[0], reader)


@pytest.mark.parametrize("modality", CLOSE_UPS)
def test_a_newcomer_changes_neither_the_model_nor_the_others_names(farm, tmp_path, modality):
    enrolled(farm, modality, write_close_ups(tmp_path / "herd", modality, "abcdef", range(4)))
    asked = write_close_ups(tmp_path / "asked", modality, "abcdefij", (8, 9))
    model, before = reader_of(farm, modality).model, names_given(farm, modality, asked)
    assert all(name in (truth, None) for truth, name in before)
    assert sum(name == truth for truth, name in before) >= 7

    enrolment = enrolled(farm, modality, write_close_ups(tmp_path / "new", modality, "i", range(4)))
    after = names_given(farm, modality, asked)
    assert (enrolment.version, enrolment.doubles, farm.shelves[modality].current().number) == (2, {}, 2)
    assert (reader_of(farm, modality).model, after[:12]) == (model, before[:12])
    assert ("i", "i") in after


@pytest.mark.parametrize("modality", CLOSE_UPS)
def test_an_animal_who_is_enrolled_twice_is_pointed_out_and_can_be_undone(farm, tmp_path, modality):
    enrolled(farm, modality, write_close_ups(tmp_path / "herd", modality, "abcd", range(4)))
    again = write_close_ups(tmp_path / "again", modality, "c", range(4, 7))
    (again / "c").rename(again / "1042")
    assert enrolled(farm, modality, again).doubles == {"1042": "c"}
    with farm.writing() as books:
        corrections.undo(books, log.changes(books)[-1].id)
        assert galleries.current(books, modality).references == len(galleries.live(books, modality).ids) == 16
    assert herd(farm) == list("abcd")


def test_a_muzzle_of_her_colour_and_shape_is_not_hers(farm, tmp_path):
    enrolled(farm, "muzzle", write_close_ups(tmp_path / "herd", "muzzle", "abcdef", range(3)))
    rng = np.random.default_rng(0)
    twins = [cow("muzzle", name).look_alike(rng) for name in "abcdef"]
    unfreckled = [replace(twin, colours=cv2.GaussianBlur(twin.colours, (0, 0), 8)) for twin in twins]
    paths = [
        saved(twin.close_up(rng, 224), tmp_path / f"{number}.png") for number, twin in enumerate(unfreckled)
    ]
    assert [match.animal for match in matched(farm, "muzzle", paths)] == [None] * 6


@pytest.mark.parametrize("modality", CLOSE_UPS)
def test_a_poor_picture_is_refused_with_the_reason_and_never_named(farm, tmp_path, modality):
    good, left_out = close_up(modality, "a", 0), {}
    poor = {
        "blurred": cv2.GaussianBlur(good, (0, 0), len(good) / 50),
        "too dark": good // 7,
        "too small": good[::4, ::4],
        f"no {modality} is found": jumble(np.random.default_rng(3), (480, 640)),
    }
    paths = [saved(picture, tmp_path / "cows/a" / f"{reason}.png") for reason, picture in poor.items()]
    assert (enrolled(farm, modality, tmp_path / "cows", left_out), herd(farm)) == (None, [])
    assert all(path.stem in left_out[path] for path in paths), left_out
    assert enrolled(farm, modality, write_close_ups(tmp_path / "cows", modality, "a", [0])).added == 1
    assert [(m.animal, m.reason) for m in matched(farm, modality, paths)] == [
        (None, left_out[p]) for p in paths
    ]


@pytest.mark.parametrize("modality", CLOSE_UPS)
def test_she_is_found_in_a_wider_picture(farm, tmp_path, modality):
    enrolled(farm, modality, write_close_ups(tmp_path / "herd", modality, "abcd", range(4)))
    rng = np.random.default_rng(0)
    wide = [phone_picture(cow("face", n), cow("muzzle", n), 800, (900, 1200), rng)[0] for n in "abc"]
    if modality == "face":  # Those heads have other noses than the faces that were enrolled.
        wide = [jumble(rng, (900, 1200)) for _ in "abc"]
        for name, picture in zip("abc", wide, strict=True):
            face = cow("face", name).close_up(rng, 400)
            picture[300:700, 700 : 700 + face.shape[1]] = face
    paths = [saved(picture, tmp_path / f"{number}.jpg") for number, picture in enumerate(wide)]
    matches = matched(farm, modality, paths)
    assert [match.candidates[0].animal for match in matches] == list("abc")
    assert sum(match.animal is not None for match in matches) >= 2


def test_of_two_faces_alike_in_size_neither_is_taken(farm, tmp_path):
    enrolled(farm, "face", write_close_ups(tmp_path / "herd", "face", "ab", range(2)))
    rng = np.random.default_rng(1)
    pair = [phone_picture(cow("face", n), cow("muzzle", n), 300, (480, 400), rng)[0] for n in "ab"]
    [match] = matched(farm, "face", [saved(np.hstack(pair), tmp_path / "two.jpg")])
    assert (match.animal, match.reason) == (None, "the picture shows several animals")


def test_real_muzzles_are_told_apart_from_two_photographs_each(farm, real_data, tmp_path):
    asked = []
    for folder in sorted(path for path in (real_data / "muzzle_unl").iterdir() if path.is_dir()):
        first, second, *others = sorted(folder.iterdir())
        asked += others
        for path in (first, second):
            saved(read_picture(path), tmp_path / "known" / folder.name / path.name)
    assert enrolled(farm, "muzzle", tmp_path / "known").added == 6
    matches = matched(farm, "muzzle", asked)
    assert [match.candidates[0].animal for match in matches] == [path.parent.name for path in asked]
    assert sum(match.animal is None for match in matches) <= 1


def test_the_bench_scores_each_size_of_episode(herdmark):
    only = ("--data", "simulated_muzzles", "--method", "default", "--episodes", 3)
    done = herdmark("bench", "fewshot", *only, "--json")
    rows = json.loads(done.stdout)["rows"]
    assert [(row["ways"], row["shots"]) for row in rows] == [(w, s) for w in (5, 10, 15) for s in (1, 5)]
    assert all(row["accuracy"] > 200 / row["ways"] for row in rows)

"""The quick path. The default student stands in for the slow teacher."""

import os
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select

from herdmark.frames.frame import Moment
from herdmark.herd import cameras, references, streams, students
from herdmark.herd.farm import embedded_farm
from herdmark.labels.taught import Agreement, pairs
from herdmark.pipeline import flow, following, naming
from herdmark.pipeline import identify as identifying
from herdmark.pipeline.identify import Options, identify, sources_in
from herdmark.pipeline.local import LocalStages
from herdmark.stores.tables import Track, now
from herdmark.training.frames import distillation, teaching
from herdmark.training.recipe import read_recipe
from herdmark.vision import runtime
from herdmark.vision.cutout import Cutout, box_of
from herdmark.vision.detections import box_iou
from herdmark.vision.scenery import glance, is_familiar, varied
from herdmark.vision.student import look
from herdmark.vision.tracking import Expected, unmistakable
from herdmark.vision.view import angle_between
from herdmark.weights import default_weights
from herdmark.weights.networks import network_of, served
from scripted import Seen, coat, detections, herd, standing, stored
from streaming import PEN, pictures
from taught import BRIEF, appoint, camera_of, student_of


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    replace(PEN, seconds=20, fps=2).record(path := tmp_path_factory.mktemp("pen") / "pen.mp4")
    return path


@pytest.fixture(scope="module")
def stand_in():
    return served(default_weights("student"))


def run(farm, stand_in, video, **options):
    """How many pictures the teacher saw, and how many animals the student had embedded."""
    taught, seen = [], []
    stages = LocalStages.of(farm, lambda picture: taught.append(1) or stand_in.find_in_each([picture])[0])
    watch = stages.watch
    stages.watch = lambda *arguments: seen.append(watch(*arguments)) or seen[-1]
    list(identify(farm, stages, sources_in([video])[0], Options(2, **options)))
    return len(taught), sum(len(each) for each in seen if each is not None)


@pytest.mark.parametrize("family", ["coat", "posture", "segment", "student", "face", "dorsal"])
def test_the_tuned_runtime_agrees_with_pytorch(family):
    plain, tuned = (load(default_weights(family)) for load in (network_of, served))
    cutouts = [Cutout.whole(picture[60:200, 100:340]) for picture in pictures()[:3]]

    def outputs(network, count):
        if family == "posture":
            return [posture.directions for posture in network.read(cutouts[:count])]
        if family in ("segment", "student"):
            return network.find_in_each([pictures()[0][:, : 120 * count + 100]])[0].boxes
        return network.embed([Cutout(c.picture // 16, c.mask) for c in cutouts[:count]])

    for count in (2, 3):  # It is exported with one shape, and must hold for another.
        np.testing.assert_allclose(outputs(tuned, count), outputs(plain, count), atol=1e-3)


def test_a_network_first_called_in_training_is_exported_at_full_precision():
    layer, batch = torch.nn.Conv2d(3, 2, 1).requires_grad_(False), torch.rand(2, 3, 4, 4)
    expected, quick = layer(batch), runtime.tuned(layer, exact=True)
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(quick(batch), expected)


def test_the_runtime_reports_to_nobody(tmp_path):
    """With its telemetry on, it would give this home a device id."""
    code = "from herdmark.vision.runtime import *; tuned(nn.Linear(1, 1))(torch.ones(1, 1))"
    environment = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    assert list(tmp_path.rglob("*onnxruntime*")) == []


def test_one_pass_gives_masks_keypoints_and_behaviour(stand_in):
    agreement, misses, behaviours, turns = Agreement(), [], [], []
    for rendering in replace(PEN, seconds=30, farm=7, width=512).renderings():
        [found], boxes = look([stand_in], [rendering.picture]), [box_of(f.mask) for f in rendering.figures]
        agreement += Agreement.between(found.detections().sure_boxes, np.array(boxes))
        for own, true in pairs(found.boxes, np.array(boxes)):
            figure, view = rendering.figures[true], found.postures[own].view
            apart = np.linalg.norm(found.keypoints[own] * found.scale - figure.keypoints, axis=1)
            misses.append(np.nanmean(apart) / np.sqrt(figure.mask.sum()))
            behaviours.append(view.behaviour == figure.behaviour)
            turns += [angle_between(view.orientation, figure.orientation)] if view.orientation else []
    assert agreement.f1 > 0.85
    assert np.median(misses) < 0.35
    assert np.mean(behaviours) > 0.8
    assert np.mean(np.array(turns) < 45) > 0.9


def test_a_moved_camera_and_another_light_are_unfamiliar():
    known, later = varied(np.array([glance(picture) for picture in pictures()[:3]])), pictures()[-1]
    grey = later.mean(2, keepdims=True).repeat(3, 2).astype(np.uint8)
    views = (later, np.rot90(later, 2).copy(), later // 5, grey)
    assert [is_familiar(glance(view), known) for view in views] == [True, False, False, False]


def test_skipping_embeddings_changes_no_name(farm, home, stand_in, video):
    thorough = embedded_farm(home, "thorough")
    for each in (farm, thorough):
        appoint(each, student_of(pictures()))
    (taught, few), (_, all_of_them) = (
        run(farm, stand_in, video),
        run(thorough, stand_in, video, skipping=False),
    )
    assert (taught, few < 0.7 * all_of_them) == (0, True)
    assert [(s.frame, s.box, s.animal) for s in stored(farm)] == [
        (s.frame, s.box, s.animal) for s in stored(thorough)
    ]
    assert len(herd(farm)) == 3


def skippable(farm, walk):
    """For each frame, whether the next could do without her embedding."""
    with farm.writing() as books:
        stream = streams.open_stream(books, "walk", "pen", "", "walk", False, None)
    for second, seen in enumerate(walk):
        tracks = flow.record(
            farm, stream.id, Moment(second, second, 1), detections([seen], farm.models["coat"])
        )
        yield following.Outlook.of(tracks.values()).expected(second + 1)[0].settled


@pytest.mark.parametrize(
    ("step", "news", "room", "skipped"),
    [(15, 0.6, 50, False), (0, 0.6, 50, True), (15, 0, 50, True), (15, 0.6, 8, True)],
    ids=["new sides", "standing still", "nothing new", "references enough"],
)
def test_a_moving_cow_is_embedded_while_there_is_more_to_learn(farm, monkeypatch, step, news, room, skipped):
    monkeypatch.setattr(references, "PER_ANIMAL", room)
    walk = [Seen(coat("a", **{f"view{n}": news}), x=step * n) for n in range(30)]
    assert list(skippable(farm, walk))[-5:] == [skipped] * 5


def test_an_unnamed_cow_is_embedded_while_she_shows_more_but_a_plain_one_is_not(farm, home, monkeypatch):
    monkeypatch.setattr(naming, "FOUNDING_LOOKS", 100)
    for each, plainness in ((farm, 0.03), (embedded_farm(home, "plain"), 0.3)):
        walk = [Seen(coat("a", plainness, **{f"view{n}": 0.6}), x=15 * n) for n in range(30)]
        assert (list(skippable(each, walk))[-1], herd(each)) == (each is not farm, [])


BOXES = st.lists(st.integers(0, 30).map(lambda x: [10 * x, 0, 10 * x + 100, 60]), max_size=5)


@given(BOXES, BOXES, st.randoms(use_true_random=False))
def test_a_box_goes_unembedded_only_to_the_one_settled_track_that_it_fits_best(old, new, random):
    expected = [Expected(track, box, random.random() < 0.8) for track, box in enumerate(old)]
    taken = unmistakable(expected, np.array(new), np.ones(len(new)))
    overlap = box_iou(np.array(new), np.array(old))
    assert len(set(taken.values())) == len(taken)
    for box, track in taken.items():
        assert expected[track].settled
        assert (
            (overlap[box] >= overlap[box, track]).sum()
            == (overlap[:, track] >= overlap[box, track]).sum()
            == 1
        )


def test_the_teacher_sees_what_the_student_does_not_know(farm, stand_in, video):
    appoint(farm, student_of([np.rot90(pictures()[0], 2).copy()]))
    assert run(farm, stand_in, video) == (40, 0)
    with farm.reading() as books:
        assert students.watcher(books, cameras.find(books, "default")) == "learning"


def test_audits_take_a_camera_back_from_a_student_who_misses_animals(farm, stand_in, video, monkeypatch):
    monkeypatch.setattr(students, "AUDIT_IN_DOUBT", 2)
    appoint(farm, student_of(pictures(), blind=True), unaudited=students.AUDIT_EVERY)
    run(farm, stand_in, video)
    assert (camera_of(farm).student, len(herd(farm))) == (None, 3)


def test_a_frame_that_the_teacher_doubts_counts_against_no_student(farm):
    appoint(farm, b"weights", unaudited=5000)
    with farm.writing() as books:
        camera = cameras.find(books, "default")
        students.audit(camera, camera.student, 0, 40, doubtful=True)
        assert (camera.agreement, students.is_audit_due(camera)) == (0.9, False)


def test_a_long_video_is_distilled_from_once_and_a_spoilt_student_is_refused(
    farm, stand_in, video, monkeypatch
):
    [source], teacher = sources_in([video]), LocalStages.of(farm, lambda p: stand_in.find_in_each([p])[0])
    teacher.pose = lambda _, found: found
    arguments = (farm, teacher, source, Options(2), read_recipe("student", BRIEF))
    assert distillation.distil_if_it_repays(*arguments) is None
    monkeypatch.setattr(identifying, "LONG_VIDEO", 40)
    outcome = distillation.distil_if_it_repays(*arguments)
    assert outcome.passed, outcome
    assert distillation.distil_if_it_repays(*arguments) is None

    good, scenes = camera_of(farm).student, teaching.labelled_by(teacher, [source], None, 40)
    spoilt = read_recipe("student", BRIEF | {"learning_rate": "0.5", "steps": "4"})
    assert not distillation.distil(farm, "default", spoilt, scenes).passed
    assert (camera_of(farm).student, farm.objects.get(good)) == (good, outcome.weights)
    with pytest.raises(distillation.TooLittleError):
        distillation.distil(farm, "default", spoilt, scenes[:6])


def test_kept_frames_are_bounded_and_a_failed_attempt_waits(farm):
    with farm.writing() as books:
        camera = cameras.camera_named(books, "pen")
        for number in range(students.KEPT_FRAMES + 5):
            assert bool(students.due(books)) == (number >= students.ENOUGH_FRAMES)
            students.keep(books, camera, bytes([number]), {})
        camera.distilled_at, camera.attempts = now() - timedelta(minutes=30), 2
        assert students.due(books) == []
        camera.attempts = 1
        assert students.due(books) == [camera]
    assert len(list(farm.objects.of_kind("taught"))) == students.KEPT_FRAMES
    with farm.writing() as books:
        students.prune(books, now())
    assert list(farm.objects.of_kind("taught")) == []


def test_a_track_left_open_by_another_version_keeps_its_name_and_loses_no_frame(farm):
    with farm.writing() as books:
        stream = streams.open_stream(books, "run", "pen", "", "pen", False, None)
    for second, seen in enumerate(standing("a", frames=10)):
        flow.record(farm, stream.id, Moment(second, second, 1), detections(seen, farm.models["coat"]))
        if second == 6:
            with farm.writing() as books:
                track = books.session.scalars(select(Track)).one()
                track.state, track.embedding = {"format": 1, "seen_at": 6, "missed": 0}, None
    assert [(s.track, s.animal) for s in stored(farm)] == [(1, "P-0001")] * 7 + [(2, "P-0001")] * 3

"""The pose network and the segmenters: their losses, their decoding, and that they learn."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from herdmark.evaluation.frames import evaluate_frames
from herdmark.labels.scene import Scene, runs_of
from herdmark.training.frames import pose_lesson, segment_lesson
from herdmark.training.frames.scenes import Example
from herdmark.training.loop import Training
from herdmark.training.recipe import read_recipe
from herdmark.training.run import course_of
from herdmark.vision.instances import detections_from
from herdmark.vision.pose import PoseNetwork, pose_losses
from herdmark.vision.segmenter import BODY, OFFSET, POINTING, gathered, mended
from herdmark.vision.skeleton import Skeletons, assembled, joined
from herdmark.vision.view import View
from scripted import LYING, STANDING

COW = np.array([[90, 30], [20, 30], [35, 20], [35, 40], [110, 30], [126, 34]], float)  # facing right
ROW = Skeletons(np.array([COW, np.add(COW, (4, 36)), (150, 130) - COW]), np.eye(3))
PICTURE = np.zeros((128, 160, 3), np.uint8)


def band(top, bottom, left=10, right=130):
    mask = np.zeros(PICTURE.shape[:2], bool)
    mask[top:bottom, left:right] = True
    return mask


def found(*masks, scores=None, posture=STANDING):
    detections = detections_from(PICTURE, list(masks), np.array(scores or [1.0] * len(masks)))
    return replace(detections, postures=[posture] * len(masks))


@pytest.mark.parametrize("paper", [False, True])
def test_the_pose_network_gives_6_24_and_3_maps(paper):
    maps = PoseNetwork(640, paper).eval()(torch.randn(1, 3, 64, 96))
    assert maps.shape == (1, 6 + 24 + 3, 16, 24)
    assert maps[0, 30:].sum(0).detach().numpy() == pytest.approx(1)


def test_pose_losses_on_a_worked_example():
    maps, truth = torch.zeros(1, 33, 1, 2), torch.zeros(1, 33, 1, 2)
    truth[0, 0, 0, 0], maps[0, 0, 0, 0] = 1, 0.4
    truth[0, 6, 0, 0], maps[0, 6, 0, 0], maps[0, 7, 0, 1] = 2, 0.5, 99  # Where no link is, anything goes.
    truth[0, 31, 0, 0], maps[0, 31, 0, 0] = 1, 0.25
    expected = [0.6**2 / (2 * 6), 1.5**2 / (1 + 1), np.log(4) / (1 + 1)]
    assert pose_losses(maps, truth, torch.ones(1, 1, 1, 2)).tolist() == pytest.approx(expected)
    assert pose_losses(maps, truth, torch.zeros(1, 1, 1, 2))[0] == 0


def test_from_half_way_each_term_of_the_pose_loss_averages_a_third():
    lesson = pose_lesson.PoseLesson(read_recipe("pose-paper"), [])
    for tenths, betas in ((4, [1, 1, 1]), (5, [100 / 3, 1 / 6, 2 / 3])):
        lesson.recent.copy_(torch.tensor([0.1, 20, 5, 10]))
        lesson.review(tenths)
        assert lesson.betas.tolist() == pytest.approx(betas)


def test_true_maps_are_assembled_into_the_skeletons_that_they_came_from():
    keypoints = ROW.keypoints.copy()
    keypoints[1, 1] = keypoints[2, 4:] = np.nan
    skeletons = assembled(pose_lesson.true_maps(Skeletons(keypoints, ROW.behaviours), (32, 40)))
    order = np.argsort(skeletons.keypoints[:, 0, 1])
    assert 4 * (skeletons.keypoints[order] + 0.5) == pytest.approx(keypoints, abs=3, nan_ok=True)
    assert skeletons.behaviours[order].tolist() == ROW.behaviours.tolist()


def test_orientation_falls_back_on_both_hips_and_then_on_one():
    keypoints = np.array([[[0, 0], [0, 10], [-10, -10], [-10, 10], [0, 0], [0, 0]]] * 4, float)
    keypoints[1:, 1] = keypoints[2:, 2] = keypoints[3:, 3] = np.nan
    assert Skeletons(keypoints, np.zeros((4, 3))).orientations == pytest.approx(
        [90, 0, 45, np.nan], nan_ok=True
    )


def test_a_segment_takes_the_posture_of_the_one_skeleton_whose_withers_it_holds():
    detections = joined(found(band(88, 112), band(20, 80), band(115, 128), posture=LYING), ROW)
    views = [posture.view for posture in detections.postures]
    assert views == [View("lying", "right", 180), LYING.view, LYING.view]


def test_segment_loss_on_a_worked_example():
    maps, truth = torch.zeros(1, 7, 1, 2), torch.zeros(1, 7, 1, 2)
    truth[0, :, 0, 0] = torch.tensor([1, 1, 0, 0.3, 0.4, 1, 0])
    # At a logit of 0 each of the two chances costs log 2. The animal's cell misses by 0.5, its axis by 1.
    assert segment_lesson.segment_loss(maps, truth).item() == pytest.approx(
        3 * 2 * np.log(2) + (2 * 0.5 + 0.5) / 2
    )


def test_touching_animals_are_parted_and_one_behind_a_rail_is_not():
    owners = (band(16, 48) + 2 * band(48, 80)) * ~band(0, 128, 60, 68)
    maps = segment_lesson.true_maps(Example(PICTURE, owners, band(0, 0), ROW))
    maps[[BODY, POINTING]] = 10 * maps[[BODY, POINTING]] - 5
    parted, scores = gathered(maps)
    assert len(scores) == 2
    assert len(set(zip(parted.ravel(), owners[2::4, 2::4].ravel(), strict=True)) - {(0, 1), (0, 2)}) == 3


def test_halves_that_disagree_about_her_middle_are_joined_but_not_to_her_neighbour():
    owners = band(16, 48) + 2 * band(48, 80)
    maps = segment_lesson.true_maps(Example(PICTURE, owners, band(0, 0), ROW))
    maps[[BODY, POINTING]] = 10 * maps[[BODY, POINTING]] - 5
    maps[OFFSET.start, :12, :17] -= 0.9
    parted, scores = gathered(maps)
    joined, truth = mended(maps, parted, scores)[parted > 0], owners[2::4, 2::4][parted > 0]
    assert (len(scores), len(set(joined)), len(set(zip(joined, truth, strict=True)))) == (3, 2, 2)


def test_cells_that_are_not_sure_at_all_each_get_their_turn():
    owners = band(16, 48) + 2 * band(48, 80)
    maps = segment_lesson.true_maps(Example(PICTURE, owners, band(0, 0), ROW))
    maps[BODY], maps[POINTING] = 10 * maps[BODY] - 5, -1e4
    assert gathered(maps)[1].tolist() == [0, 0]


def test_frames_are_scored_on_a_worked_example():
    masks = [runs_of(band(18, 45)), runs_of(band(55, 80)), runs_of(band(88, 112))]
    scene = Scene.of("a", PICTURE, masks=masks, skeletons=ROW, count=3, ignored=runs_of(band(0, 12)))
    guesses = found(band(18, 45), band(116, 128), band(88, 112), band(0, 10), scores=[0.99, 0.95, 0.9, 0.85])
    result = evaluate_frames([scene], [guesses])
    assert result.mask_ap50 == pytest.approx(1 / 3 + 1 / 3 * 2 / 3, abs=0.01)
    shares = ("found_at_night", "false_animals", "behaviour_right", "orientation_right", "exact_count")
    assert [tuple(dict(getattr(result, name)).values()) for name in shares] == [
        (2, 3),
        (1, 1),
        (1, 2),
        (1, 2),
        (0, 1),
    ]


@pytest.mark.parametrize(("name", "steps"), [("pose", 40), ("pose-paper", 40), ("segment-paper", 8)])
def test_each_recipe_learns(name, steps):
    picture = PICTURE + np.uint8(60) * (1 + 2 * band(18, 45) + 2 * band(55, 80))[..., None].astype(np.uint8)
    skeletons = Skeletons(ROW.keypoints[:2], np.eye(3)[[0, 0]])
    scene = Scene.of("a", picture, masks=[runs_of(band(18, 45)), runs_of(band(55, 80))], skeletons=skeletons)
    recipe = read_recipe(name, {"steps": steps, "batch": 1, "side": 128, "crop": 96})
    torch.manual_seed(0)
    lesson = course_of(recipe).lesson([scene])
    lesson.review = lambda _: None  # New weights on the terms would hide what was learned.
    losses = list(Training(lesson).steps())
    assert np.mean(losses[-steps // 4 :]) < 0.7 * np.mean(losses[: steps // 4])

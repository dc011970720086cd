"""The default networks and the whole flow on simulated pens. The true masks stand in for the slow teacher."""

from dataclasses import replace

import numpy as np
import pytest

from herdmark.evaluation.against_truth import paired, recognition
from herdmark.frames.frame import Moment
from herdmark.herd import streams
from herdmark.pipeline import flow
from herdmark.pipeline.local import LocalStages
from herdmark.sim.clip import Clip, herd_of, solid_cow, two_visits
from herdmark.sim.coat import BLACK, BROWN
from herdmark.sim.cow import Cow, Stance, template
from herdmark.sim.pen import Pen
from herdmark.vision.instances import detections_from
from scripted import stored


def watch(farm, clip):
    clip, name, truth = replace(clip, fps=1, width=640), str(clip.seed), []
    stages = LocalStages.of(farm, None)
    with farm.writing() as books:
        stream = streams.open_stream(books, name, "default", "", name, False, None)
    for second, rendering in enumerate(clip.renderings()):
        masks = [figure.mask for figure in rendering.figures if figure.visible > 0.45]
        found = detections_from(rendering.picture, masks, np.ones(len(masks)))
        flow.record(
            farm, stream.id, Moment(second, second, 1.0), stages.embed(stages.pose(rendering.picture, found))
        )
        truth.append(clip.appearances(rendering))
    flow.finish(farm, stream.id, None)
    return list(paired((s for s in stored(farm) if s.source == name), truth)), truth


@pytest.mark.parametrize("infrared", [False, True])
def test_cows_are_known_again_and_the_stranger_is_not(farm, infrared):
    first, second = two_visits(seed=100)
    (before, _), (after, truth) = watch(farm, first), watch(farm, replace(second, infrared=infrared))
    score = recognition(before, after, truth, set(first.cows))
    assert score.recognised >= 0.8 * score.appearances
    assert score.right >= 0.95 * score.named
    assert score.stranger_misnamed == 0
    assert score.new_identities <= 2


def test_solid_cows_are_counted_but_not_named(farm):
    rng = np.random.default_rng(101)
    solid = {"black": solid_cow(BLACK, rng), "brown": solid_cow(BROWN, rng)}
    pairs, _ = watch(farm, Clip(herd_of(list("abcd"), rng) | solid, 40, seed=101))
    named = [sighting.animal is not None for sighting, animal in pairs if animal in solid]
    assert len(named) > 70
    assert np.mean(named) <= 0.02
    assert np.mean([sighting.animal is not None for sighting, animal in pairs if animal not in solid]) > 0.8


def test_the_flanks_differ():
    rest, _ = template()
    coat = Cow.random(np.random.default_rng(0), 0.0).coat
    flank = rest[(rest[:, 1] > 0.2) & (rest[:, 2] > 0.9)]
    assert np.abs(coat.white_at(flank) - coat.white_at(flank * (1, -1, 1))).mean() > 0.1


def test_a_cow_on_her_right_side_has_her_legs_to_her_left():
    vertices, keypoints = Cow.random(np.random.default_rng(0)).posed(Stance(down=1, side=1))
    assert vertices[:, 1].max() > -vertices[:, 1].min()
    assert keypoints[2, 2] > keypoints[3, 2]  # The left hip is uppermost.


def test_cows_walk_turn_and_lie_down_without_walking_through_each_other():
    rng = np.random.default_rng(0)
    pen = Pen([Cow.random(rng) for _ in range(5)], rng)
    moments = [pen.at(second) for second in range(120)]
    places = np.array([[(cow.x, cow.y) for cow in moment] for moment in moments])
    assert np.ptp(places[..., 0], axis=0).min() > 3
    assert np.ptp([[cow.heading for cow in moment] for moment in moments], axis=0).min() > np.pi
    assert any(cow.stance.down == 1 for moment in moments for cow in moment)
    apart = np.linalg.norm(places[:, :, None] - places[:, None], axis=3) + 9 * np.eye(5)
    assert apart.min() > 0.6

import tomllib
from pathlib import Path

import numpy as np
import pytest
import torch

from herdmark.coat.loss import pair_loss
from herdmark.coat.network import CoatNetwork
from herdmark.gallery.similarity import cosine
from herdmark.modalities import MODALITIES
from herdmark.sim.cow import Cow
from herdmark.sim.portraits import Shot, portrait, torso_box
from herdmark.training.loop import Training
from herdmark.training.pretrain import LESSONS
from herdmark.training.recipe import Recipe
from herdmark.vision.cutout import Cutout
from herdmark.vision.outline import OutlineNetwork
from herdmark.vision.posture import PostureNetwork
from herdmark.vision.view import DIRECTIONS, Posture, View, angle_between
from herdmark.weights import Card, default_weights
from herdmark.weights.networks import loaded

FAMILIES = list(LESSONS)


@pytest.fixture(scope="module")
def portraits():
    rng = np.random.default_rng(2026)
    return [portrait(Cow.random(rng, 0.0), Shot.random(rng, overhead=0), rng) for _ in range(60)]


@pytest.mark.parametrize("family", FAMILIES)
def test_shipped_weights_were_made_by_the_shipped_recipe(family):
    recipe = tomllib.loads((Path(__file__).parents[1] / "configs/pretrain" / f"{family}.toml").read_text())
    card = Card.of(default_weights(family))
    assert (card.family, card.training_data) == (family, "herdmark's simulator")
    assert Recipe(**card.recipe) == Recipe(**recipe)


def test_shipped_weights_stay_under_25_mb():
    assert sum(len(default_weights(family)) for family in FAMILIES) < 25e6


@pytest.mark.parametrize("family", FAMILIES)
def test_each_lesson_learns(family):
    torch.manual_seed(0)
    examples = 1 if family in MODALITIES else 8
    recipe = Recipe(family=family, examples=examples, batch=examples, steps=30, learning_rate=0.002, crop=64)
    losses = list(Training(LESSONS[family](recipe)).steps())
    assert np.mean(losses[-5:]) < 0.85 * losses[0]


def test_pair_loss_on_a_worked_example():
    vectors = torch.tensor([[1.0, 0], [1, 0], [0, 1], [0, 1]])
    assert pair_loss(vectors, torch.zeros(4), sharpness=1).item() == pytest.approx(np.log(1 + 2 / np.e))
    # Against a plain pair (0.5 each), the first pair wins by 1.5 and the plain pair by 0.5.
    expected = (np.log(1 + 2 * np.exp(-1.5)) + np.log(1 + 2 * np.exp(-0.5))) / 2
    assert pair_loss(vectors, torch.tensor([0, 0, 0.5, 0.5]), sharpness=1).item() == pytest.approx(expected)


def test_posture_of_new_simulated_cows(portraits):
    network = loaded(PostureNetwork(), default_weights("posture"))
    postures = network.read([Cutout.around(picture, figure.mask) for picture, figure in portraits])
    seen = [(posture.view, figure) for posture, (_, figure) in zip(postures, portraits, strict=True)]
    assert np.mean([view.behaviour == figure.behaviour for view, figure in seen]) > 0.9
    assert np.mean([view.side in (figure.side, None) for view, figure in seen]) > 0.95
    errors = [
        angle_between(view.orientation, f.orientation) for view, f in seen if view.orientation is not None
    ]
    assert np.sum(np.array(errors) < 20) > 0.85 * len(seen)


def test_an_unsure_posture_is_unknown():
    either_way = np.isin(DIRECTIONS, (0, 180)) / 2
    assert Posture(np.array([0.6, 0.2, 0.2]), either_way).view == View("unknown", None, None)
    assert Posture(np.array([0.1, 0.45, 0.45]), np.isin(DIRECTIONS, (345, 0)) / 2).view == View(
        "lying", None, 352.5
    )


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_coat_is_the_same_whichever_way_up(portraits, turns):
    network = loaded(CoatNetwork(), default_weights("coat"))
    upright = network.embed([Cutout.around(picture, figure.mask) for picture, figure in portraits[:12]])
    turned = network.embed(
        [Cutout.around(np.rot90(p, turns), np.rot90(f.mask, turns)) for p, f in portraits[:12]]
    )
    assert np.diag(cosine(turned, upright[:, 0])).min() > 0.97


def test_an_animal_small_in_her_picture_is_closed_in_on(portraits):
    network = loaded(OutlineNetwork(), default_weights("outline"))
    errors = []
    for picture, figure in portraits[:20]:
        wide = np.pad(picture, ((30, 10), (10, 50), (0, 0)), mode="median")
        masks = (network.cut_out(wide).mask, network.trace(wide))
        errors.append([abs(mask.sum() / figure.mask.sum() - 1) for mask in masks])
    closed_in, at_a_glance = np.median(errors, axis=0)
    assert closed_in < at_a_glance / 2


def test_close_crops_are_outlined(portraits):
    network, rng = loaded(OutlineNetwork(), default_weights("outline")), np.random.default_rng(0)
    overlaps = []
    for picture, figure in portraits:
        box = torso_box(figure, rng)
        traced, true = network.trace(picture[box].copy()), figure.mask[box]
        overlaps.append((traced & true).sum() / (traced | true).sum())
    assert np.mean(overlaps) > 0.8

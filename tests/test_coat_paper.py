"""Section 2.5 of the coat paper."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from herdmark.coat.batches import KINDS, Groups, Portrait, behaviour_chances, kind_of
from herdmark.coat.inception import Inception, InceptionNetwork, padded
from herdmark.coat.loss import histogram_loss
from herdmark.sim.clip import herd_of
from herdmark.sim.portraits import Shot, portrait
from herdmark.training.coats.tuning import PaperCoatLesson
from herdmark.training.loop import Training
from herdmark.training.recipe import read_recipe
from herdmark.vision.cutout import Cutout
from herdmark.vision.view import View, angle_between

VIEWS = (("standing", None), ("lying", "left"), ("lying", "right"))


def herd(orientations, views=VIEWS):
    return [Portrait(a, None, View(*view, o)) for a in "abcdef" for view in views for o in orientations]


def seen(portraits, group):
    """Each drawn picture's kind and orientation, as the network is shown it."""
    views = [(portraits[n].view, drawn.mirrored) for drawn in group for n in drawn.portraits]
    kinds = [[0, 2, 1][kind_of(view)] if mirrored else kind_of(view) for view, mirrored in views]
    return set(kinds), np.array([180 - v.orientation if mirrored else v.orientation for v, mirrored in views])


def test_the_network_has_the_papers_sizes():
    network, recipe = InceptionNetwork().eval(), read_recipe("coat-paper")
    layers = list(network.modules())
    assert sum(parameter.numel() for parameter in network.parameters()) == pytest.approx(1_160_000, rel=0.005)
    assert [sum(isinstance(m, kind) for m in layers) for kind in (Inception, nn.InstanceNorm2d)] == [9, 3]
    wide = [m for m in layers if isinstance(m, nn.Conv2d) and m.kernel_size != (1, 1)]
    assert all(m.groups == m.in_channels and m.padding_mode == "replicate" for m in wide)
    assert (recipe.side, recipe.steps) == (512, 100 * 1000)
    for shape in ((512, 512), (100, 180)):
        vectors = network(torch.randn(1, 3, *shape))
        assert (vectors.shape, vectors.norm().item()) == ((1, 32), pytest.approx(1))


def test_the_input_is_masked_and_padded_with_zeros():
    mask = np.arange(40)[None].repeat(20, 0) < 30
    square = padded(Cutout(np.full((20, 40, 3), 200, np.uint8), mask), 80)
    assert (square[20:60, :59] == 200).all()
    assert not any(part.any() for part in (square[:20], square[60:], square[:, 61:]))


def test_histogram_loss_on_a_worked_example():
    # On the nodes -1, 0, 1: the one pair of one animal has cosine 0.5, and the two other pairs 1 and 0.5.
    vectors = torch.tensor([[1, 0], [0.5, 0.75**0.5], [1, 0]])
    same, other = np.array([0, 0.5, 0.5]), np.array([0, 0.25, 0.75])
    loss = histogram_loss(vectors, torch.tensor([0, 0, 1]), nodes=3)
    assert loss.item() == pytest.approx(other @ same.cumsum()) == 0.875
    assert histogram_loss(torch.eye(2)[[0, 0, 1, 1]], torch.tensor([0, 0, 1, 1])).item() == pytest.approx(0)


@given(st.integers(0, 999), st.sampled_from([(5, 45), (30, 150)]))
def test_a_batch_is_five_by_five_of_one_view_widened_no_more_than_it_must(seed, spacing):
    portraits, rng = herd(range(0, 360, spacing[0])), np.random.default_rng(seed)
    group = Groups(portraits, 5).alike(5, np.ones(KINDS), rng)
    assert len({(portraits[d.portraits[0]].animal, d.mirrored) for d in group}) == 5
    assert all(
        len(set(d.portraits)) == 5 and len({portraits[n].animal for n in d.portraits}) == 1 for d in group
    )
    kinds, orientations = seen(portraits, group)
    assert len(kinds) == 1
    assert angle_between(orientations[:, None], orientations).max() <= spacing[1]


def test_in_a_mirror_she_lies_on_her_other_side():
    portraits, rng = herd(range(0, 360, 5), VIEWS[1:2]), np.random.default_rng(0)
    group = Groups(portraits, 5).alike(5, np.array([0, 0, 1.0, 0]), rng)
    assert all(drawn.mirrored for drawn in group)


def test_without_conditioning_a_batch_holds_any_view():
    portraits = herd(range(0, 360, 5))
    assert seen(portraits, Groups(portraits, 5).anyhow(5, np.random.default_rng(0)))[0] == {0, 1, 2}


def test_behaviours_are_drawn_by_their_errors_but_never_less_than_a_sixth():
    assert behaviour_chances(np.array([0.8, 0.9, 0.9])) == pytest.approx([0.5, 0.25, 0.25])
    assert behaviour_chances(np.array([0.7, 0.8, 0.99])) == pytest.approx([0.5, 1 / 3, 1 / 6])
    assert behaviour_chances(np.ones(3)) == pytest.approx([1 / 3] * 3)


def filmed(heading):
    """Five cows who always stand the same way, and lie facing the way that `heading` gives."""
    rng, portraits = np.random.default_rng(0), []
    for name, cow in herd_of(list("abcde"), rng).items():
        for number in range(20):
            lying = number >= 10
            picture, f = portrait(cow, Shot(heading(rng) * lying, 40, lying, 1), rng)
            portraits.append(Portrait(name, Cutout.around(picture, f.mask), View(f.behaviour, f.side)))
    return portraits


def test_the_papers_recipe_learns():
    torch.manual_seed(0)
    portraits = [each for each in filmed(lambda _: 0) if each.view.behaviour == "standing"]
    lesson = PaperCoatLesson(read_recipe("coat-paper", {"side": 32, "steps": 30}), portraits)
    losses = list(Training(lesson).steps())
    assert np.mean(losses[-8:]) < 0.75 * np.mean(losses[:4])


def test_from_half_way_the_harder_behaviour_is_drawn_more():
    torch.manual_seed(0)
    lesson = PaperCoatLesson(read_recipe("coat-paper", {"side": 32}), filmed(lambda rng: rng.uniform(0, 360)))
    lesson.review(4)
    assert lesson.chances[0] == lesson.chances[2]
    lesson.review(5)
    assert lesson.chances[0] < lesson.chances[2]

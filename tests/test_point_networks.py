import numpy as np
import pytest
import torch

from herdmark.dorsal.back import Back
from herdmark.dorsal.extraction import backs_in
from herdmark.dorsal.layout import Layout
from herdmark.dorsal.neighbours import nearest, shifted_and_thinned, spread_out
from herdmark.dorsal.network import on_circles
from herdmark.dorsal.point_mlp import PointNetwork
from herdmark.training.backs.lessons import ClassLesson, PairLesson
from herdmark.training.cards import weight_file
from herdmark.training.loop import Training
from herdmark.training.recipe import read_recipe
from herdmark.weights.networks import network_of
from pigs import glimpse

TINY = {"width": 8, "points": 64, "neighbours": 4, "batch": 8, "examples": 1}


@pytest.fixture(scope="module")
def herd():
    return [[backs_in(glimpse(name, seed)).animals[0].back for seed in range(2)] for name in "ab"]


def parameters(network):
    return sum(parameter.numel() for parameter in network.parameters())


def test_the_papers_network_has_the_stages_of_its_table(herd):
    network, seen = PointNetwork(Layout(), keeps_size=False).eval(), []
    for stage in network.stages:
        stage.on_neighbours.register_forward_hook(lambda _, __, output: seen.append(output.shape[1:]))
    with torch.no_grad():
        network(*network.inputs(herd[0][:1]))
    assert seen == [(1024, 48, 64), (512, 48, 128), (256, 48, 256), (128, 48, 512)]
    plain = PointNetwork(Layout(dual_branch=False, efficient=False), keeps_size=False)
    assert (parameters(network), parameters(plain)) == (779_696, 3_302_776)


def test_points_are_spread_out_and_repeated_if_too_few():
    line = np.arange(9.0)[:, None] * (1, 0, 0)
    assert spread_out(line, 5)[:, 0].tolist() == [0, 8, 4, 2, 6]
    assert len(spread_out(line, 20)) == 20


def test_the_second_branch_reaches_further_and_is_fixed_only_at_inference():
    points = torch.rand(2, 200, 3, generator=torch.Generator().manual_seed(0))
    plain, distances = nearest(points, points, 8), torch.cdist(points, points)
    fixed, again, drawn = (shifted_and_thinned(points, points, 8, random) for random in (False, False, True))
    assert distances.gather(2, fixed).mean() > 1.5 * distances.gather(2, plain).mean()
    assert torch.equal(fixed, again)
    assert not torch.equal(fixed, drawn)


@pytest.mark.parametrize(("recipe", "keeps_size"), [("dorsal-paper", False), ("dorsal-points", True)])
def test_a_point_network_trains_and_serves(herd, recipe, keeps_size):
    lesson = PairLesson(read_recipe(recipe).tried(TINY | {"steps": 2}), herd)
    list(Training(lesson).steps())
    network, cutouts = network_of(weight_file(lesson, "pigs", None)), [backs[0].cutout for backs in herd]
    assert np.allclose(network.embed(cutouts)[1:], network.embed(cutouts[1:]), atol=1e-4)
    [cloud] = network.inputs([Back(herd[0][0].heights[:, :50])])[0]
    assert (cloud.norm(dim=1).max().item() == pytest.approx(1)) != keeps_size


def test_the_papers_classifier_learns_its_pigs(herd):
    torch.manual_seed(0)
    herd = [herd[0], [Back(back.heights[:, :55]) for back in herd[1]]]
    lesson = ClassLesson(read_recipe("dorsal-points").tried(TINY | {"steps": 40}), herd)
    list(Training(lesson).steps())
    assert lesson.classes(herd[0] + herd[1]) == [0, 0, 1, 1]


def test_what_two_backs_share_does_not_change_their_likeness():
    first, second, shared = torch.randn(3, 1, 64, generator=torch.Generator().manual_seed(0))
    alone, shifted = (on_circles(first + add) @ on_circles(second + add).T for add in (0, 5 * shared))
    assert alone.item() == pytest.approx(shifted.item(), abs=1e-5)

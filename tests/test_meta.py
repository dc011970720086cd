"""CCoMAML, MHAFF, and the episodes that they are scored on."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from herdmark.bench.closeups.episodes import Herd
from herdmark.closeup import meta
from herdmark.closeup.mhaff import Mhaff
from herdmark.closeup.network import Summary
from herdmark.coat.batches import Portrait
from herdmark.training.closeups.lessons import close_up_lesson
from herdmark.training.loop import Training
from herdmark.training.recipe import read_recipe
from herdmark.vision.cutout import Cutout
from herdmark.vision.view import View
from photographed import close_up

LOOP = meta.InnerLoop(rate=0.3, steps=2, second_order=True)


class Tiny(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.summary = nn.Conv2d(2, 2, 1), Summary(8, 3)

    def forward(self, seen):
        spatial = self.body(seen).tanh()
        return self.summary.read(spatial, spatial)


@pytest.fixture
def tiny():
    torch.manual_seed(0)
    learner, labels = meta.BaseLearner(Tiny(), 3, 4), torch.arange(6) % 3
    nn.init.normal_(learner.head)
    support, queries = torch.randn(2, 6, 2, 2, 2, dtype=torch.float64)
    task = meta.Task([support], labels, [queries], labels, torch.tensor([3, 0, 1]))
    return learner.double(), meta.co_learner(2, None, 4).double(), task


@pytest.fixture(scope="module")
def pool():
    faces = [(name, close_up("face", name, number)) for name in "abc" for number in range(3)]
    portraits = [Portrait(name, Cutout.whole(picture), View()) for name, picture in faces]
    return close_up_lesson(read_recipe("face-ccomaml"), portraits).pool


def slopes(loss, module):
    return parameters_to_vector(torch.autograd.grad(loss, list(module.parameters())))


@pytest.mark.parametrize("head_only", [False, True])
def test_the_meta_gradient_agrees_with_finite_differences_and_the_first_order_one_does_not(tiny, head_only):
    (learner, co, task), loop = tiny, replace(LOOP, head_only=head_only)
    exact, rough = (
        slopes(meta.meta_loss(learner, co, 0.2, task, replace(loop, second_order=order)), learner)
        for order in (True, False)
    )
    start = parameters_to_vector(learner.parameters()).detach()

    def loss_at(values):
        vector_to_parameters(values, learner.parameters())
        return meta.meta_loss(learner, co, 0.2, task, loop).detach()

    steps = 1e-6 * torch.eye(len(start), dtype=torch.float64)
    measured = torch.stack([(loss_at(start + step) - loss_at(start - step)) / 2e-6 for step in steps])
    assert (exact - measured).norm() < 1e-6 * measured.norm()
    assert (rough - measured).norm() > 0.05 * measured.norm()


def test_the_inner_loop_fits_the_support_and_changes_no_weight(tiny):
    learner, _, task = tiny
    task, before = task._replace(queries=task.support), parameters_to_vector(learner.parameters())
    losses = [meta.meta_loss(learner, None, 0, task, replace(LOOP, rate=0.05, steps=n)) for n in (0, 1, 5)]
    assert losses[0] > losses[1] > losses[2]
    assert torch.equal(parameters_to_vector(learner.parameters()), before)


def test_gamma_changes_the_meta_gradient_of_every_layer_below_the_co_learner(pool):
    lesson = close_up_lesson(read_recipe("face-ccomaml"), pool).eval()
    task, network = lesson.task(np.random.default_rng(0)), lesson.network

    def gradient(co_learner, gamma, of):
        return slopes(meta.meta_loss(lesson.learner, co_learner, gamma, task, lesson.loop), of)

    for layer in (network.last_stage, network.from_resnet, network.from_vit, network.attention):
        plain = gradient(None, 0, layer)
        assert plain.norm() > 0
        assert torch.allclose(gradient(lesson.co_learner, 0, layer), plain)
        assert not torch.allclose(gradient(lesson.co_learner, 0.2, layer), plain)
    assert gradient(lesson.co_learner, 0.2, lesson.co_learner).norm() > 0


def test_both_branches_change_the_output_and_the_keys_steer_the_attention():
    torch.manual_seed(0)
    network, attended = Mhaff("face", paper=False).eval(), []
    network.attention.register_forward_hook(lambda _, __, output: attended.append(output[0]))
    (early, tokens), (other_early, other_tokens) = (network.look_at([close_up("face", n, 0)]) for n in "ab")
    both, *changed = (
        network(*seen).vectors for seen in [(early, tokens), (other_early, tokens), (early, other_tokens)]
    )
    assert all(torch.cosine_similarity(both, vectors) < 0.99 for vectors in changed)
    assert not torch.allclose(attended[0], attended[1], atol=1e-3)


@pytest.mark.parametrize("method", ["metric", "protonet", "anil", "maml", "cml", "ccomaml"])
def test_each_method_learns(pool, method):
    torch.manual_seed(0)
    recipe = read_recipe("face-ccomaml").tried({"method": method, "steps": 25, "batch": 1, "inner_steps": 1})
    losses = list(Training(close_up_lesson(recipe, pool)).steps())
    assert np.mean(losses[-5:]) < 0.85 * np.mean(losses[:2])


def test_resumed_meta_training_ends_as_if_unbroken(pool):
    recipe = read_recipe("face-ccomaml").tried({"steps": 3, "batch": 1})
    unbroken, resumed = (Training(close_up_lesson(recipe, pool)) for _ in range(2))
    next(steps := unbroken.steps())
    resumed.resume(unbroken.checkpoint())
    assert list(resumed.steps()) == pytest.approx(list(steps))


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 3)), min_size=20), st.sampled_from([1, 3]))
def test_in_an_episode_no_day_gives_an_animal_both_support_and_queries(pictures, shots):
    animals, days = np.array(pictures).T
    for support, known, queries, asked in Herd([], animals, days).episodes(3, shots, 3):
        assert np.bincount(known).tolist() == [shots] * 3
        assert (
            len({*zip(known, animals[support], strict=True), *zip(asked, animals[queries], strict=True)}) == 3
        )
        assert set(asked) == {0, 1, 2}
        assert not {pictures[row] for row in support} & {pictures[row] for row in queries}

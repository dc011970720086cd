"""The method: distances, clusters, batches, losses and each domain's norms."""

import math
import os
import sys
import tracemalloc
from dataclasses import replace
from unittest.mock import ANY

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.metrics import adjusted_rand_score
from torch import distributed

from adapting import TINY, adapted, domain, glimpses, source
from herdmark.adapt import clustering, hypass, reciprocal
from herdmark.adapt.batches import Batches, labelled
from herdmark.adapt.domain import NONE, Domain, Glimpse, pairs_of, rows_by
from herdmark.adapt.loss import SHARPNESS, class_loss, triplet_loss
from herdmark.adapt.norms import norms_of
from herdmark.adapt.reciprocal import reciprocal_distances
from herdmark.adapt.views import LIKE, code_of, view_of
from herdmark.bench.adaptation.clustering import simulated_farm
from herdmark.bench.adaptation.comparison import Bench
from herdmark.bench.adaptation.sets import Pictures
from herdmark.coat.network import CoatNetwork
from herdmark.coat.resnet import PooledResNet
from herdmark.sim.clip import solid_cow
from herdmark.sim.farms import FARMS
from herdmark.training.adaptation import stages
from herdmark.training.adaptation.joint import Joint
from herdmark.training.adaptation.pictures import varied
from herdmark.training.adaptation.recipe import AdaptRecipe
from herdmark.training.recipe import read_as
from herdmark.vision.view import View

LEFT, RIGHT = code_of(View("standing", None, 180)), code_of(View("standing", None, 0))


def blobs(animals, shots, spread=0.5, seed=0):
    rng, own = np.random.default_rng(seed), np.repeat(np.arange(animals), shots)
    vectors = rng.normal(size=(animals, 16))[own] + spread * rng.normal(size=(len(own), 16))
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True))[:, None].astype(np.float32), own


def bare(count, **known):
    fields = dict.fromkeys(("animals", "tracks", "marks"), np.full(count, NONE))
    fields |= {"views": np.full(count, RIGHT), "apart": pairs_of([])}
    return Domain(pictures=np.zeros((count, 1, 1, 2)), **fields | known)


def test_the_sparse_distances_are_those_of_the_definition(monkeypatch):
    vectors, k = blobs(6, 10, spread=1)[0], 12
    alike = vectors[:, 0] @ vectors[:, 0].T
    order = np.argsort(-alike, 1)

    def mutual(one, count):
        return {other for other in order[one, :count] if one in order[other, :count]}

    encodings = np.zeros_like(alike)
    for one in range(len(alike)):
        own = mutual(one, k)
        theirs = (mutual(other, k // 2 + 1) for other in own)
        members = list(own.union(*(some for some in theirs if len(some & own) > 2 / 3 * len(some))))
        encodings[one, members] = np.exp(2 * alike[one, members] - 2)
    encodings = (encodings / encodings.sum(1, keepdims=True))[order[:, :6]].mean(1)
    pairs = encodings[:, None], encodings[None]
    expected = 1 - np.minimum(*pairs).sum(2) / np.maximum(*pairs).sum(2)

    monkeypatch.setattr(reciprocal, "BLOCK", 500)
    found = reciprocal_distances(vectors, k=k).tocoo()
    assert found.nnz >= len(alike) * (k - 1)
    np.testing.assert_allclose(found.data, expected[found.row, found.col], atol=1e-4)


def test_clustering_makes_no_matrix_of_all_pairs(monkeypatch):
    monkeypatch.setattr(reciprocal, "BLOCK", 2**18)
    farm, vectors, animals = simulated_farm(6000)
    tracemalloc.start()
    distances = reciprocal_distances(vectors, farm.views)
    identities = clustering.joined(clustering.clustered(distances, 0.6), distances, farm)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * len(farm) ** 2  # half of one, at single precision
    assert adjusted_rand_score(animals, identities) > 0.8


def test_two_flanks_are_clustered_apart_and_joined_by_a_track():
    vectors, flanks = blobs(4, 40, spread=0.2)
    vectors[flanks == 3] = vectors[flanks == 0]  # One cow's left happens to look like the other's right.
    farm = bare(160, views=np.where(flanks % 2, LEFT, RIGHT))
    distances = reciprocal_distances(vectors, farm.views)
    clusters = clustering.clustered(distances, 0.6)
    assert adjusted_rand_score(flanks, clusters) == 1
    farm = replace(farm, tracks=np.where(np.arange(160) % 40, NONE, flanks // 2))
    assert adjusted_rand_score(flanks // 2, clustering.joined(clusters, distances, farm)) == 1


def test_look_alikes_who_were_seen_together_stay_two():
    distances = reciprocal_distances(blobs(1, 20)[0])
    clusters, farm = clustering.clustered(distances, 0.6), bare(20, tracks=np.arange(20) // 10)
    assert len(set(clustering.joined(clusters, distances, farm))) == 1
    assert len(set(clustering.joined(clusters, distances, replace(farm, apart=pairs_of([(0, 1)]))))) == 2


def test_one_track_that_resembles_two_animals_does_not_make_one_of_them():
    tracks = np.arange(42) // 2
    near = tracks[:, None] // 10 == tracks // 10
    near[40:, [0, 20]] = near[[0, 20], 40:] = True
    distances = csr_array(0.3 * (near & ~np.eye(42, dtype=bool)))
    identities = clustering.joined(np.zeros(42, int), distances, bare(42, tracks=tracks))
    assert adjusted_rand_score(tracks[:40] // 10, identities[:40]) == 1


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=12), st.integers(0, 99))
def test_no_track_is_split_and_no_two_who_met_or_have_two_names_are_joined(meetings, seed):
    rng = np.random.default_rng(seed)
    tracks, names = rng.permutation(36) // 3, rng.choice([NONE, NONE, NONE, 0, 1, 2], 12)
    apart = pairs_of((a, b) for a, b in meetings if a != b and (names[a] != names[b] or names[a] == NONE))
    distances = reciprocal_distances(blobs(2, 18, seed=seed)[0])
    farm = bare(36, tracks=tracks, animals=names[tracks], apart=apart)
    identities = clustering.joined(clustering.clustered(distances, 0.6), distances, farm)
    of_track = {track: set(identities[rows]) for track, rows in rows_by(tracks).items()}
    assert all(len(found) == 1 and NONE not in found for found in of_track.values())
    assert all(of_track[one] != of_track[other] for one, other in apart)
    named = farm.animals != NONE
    assert not named.any() or adjusted_rand_score(farm.animals[named], identities[named]) == 1


@pytest.mark.parametrize(("shots", "repeats"), [(4, 0), (25, 15 * 5)])
def test_the_validation_set_is_given_the_targets_shots(shots, repeats):
    animals = np.repeat(np.arange(5), 10)
    rows, repeated = hypass.resampled(animals, shots, np.random.default_rng(0))
    assert np.bincount(animals[rows]).tolist() == [shots] * 5
    assert (repeated.sum(), len(set(rows[~repeated]))) == (repeats, (~repeated).sum())


def test_shots_come_from_the_herd_size_or_are_estimated_and_eps_suits_them():
    many = reciprocal_distances(blobs(8, 40)[0])
    assert hypass.shots_per_animal(many, 16) == 20
    assert hypass.shots_per_animal(many, 0) == pytest.approx(40, abs=3)
    vectors, animals = blobs(40, 8)
    few = reciprocal_distances(vectors)
    merits = {eps: adjusted_rand_score(animals, clustering.clustered(few, eps)) for eps in (0.35, 0.65)}
    assert hypass.best_eps(few, animals) < 0.45
    assert merits[0.35] > merits[0.65]
    blurred = reciprocal_distances(blobs(40, 8, spread=1)[0])
    assert hypass.without_a_giant(many, 0.65, 40) == 0.65 > hypass.without_a_giant(blurred, 0.65, 8)


def test_the_losses_on_worked_examples():
    one = 1 / SHARPNESS  # a cosine whose logit is 1
    cosines, possible = torch.tensor([[one, 0, 9]]), torch.tensor([[True, True, False]])
    right, wrong = math.log(1 + math.exp(-1)), math.log(1 + math.e)
    hard = 0.95 * right + 0.05 * wrong
    assert class_loss(cosines, torch.tensor([0]), possible, None, 0.5) == pytest.approx(hard)
    unsure = class_loss(cosines, torch.tensor([0]), possible, torch.zeros(1, 3), 0.5)
    assert unsure == pytest.approx(0.5 * hard + 0.5 * (right + wrong) / 2)

    # Each of the two animals' crops has a cosine of `one` with her other, and of 0 with the rest.
    pair = torch.tensor([[1, 0], [one, math.sqrt(1 - one**2)]])
    vectors, identities = torch.block_diag(pair, pair), torch.tensor([0, 0, 1, 1])
    assert triplet_loss(vectors, identities, None, 0.8) == pytest.approx(right)
    softened = triplet_loss(vectors, identities, torch.eye(4), 0.8)
    assert softened == pytest.approx(0.2 * right + 0.8 * (right + wrong) / 2)


def test_a_batch_is_four_identities_each_from_one_side_and_the_same_way_round():
    vectors, animals = blobs(6, 16, spread=0.1)
    rng, upside_down = np.random.default_rng(0), np.arange(96) % 3 == 0
    ways = np.concatenate([vectors, -vectors], 1)
    ways[upside_down] = ways[upside_down, ::-1]
    farm = bare(96, views=np.tile([LEFT, RIGHT], 48))
    labels, centres = labelled(animals, ways, farm.views, rng)
    assert len(centres) == 12
    for _ in range(20):
        rows = Batches(farm, labels, like_views=True).draw(rng).reshape(4, 4)
        assert (len(set(rows.ravel())), len(set(animals[rows[:, 0]]))) == (16, 4)
        for column in (animals, farm.views, labels.turned ^ upside_down):
            assert (column[rows] == column[rows[:, :1]]).all()


def test_only_the_papers_recipe_flips():
    picture, rng = np.full((64, 96, 2), 255, np.uint8), np.random.default_rng(0)
    picture[:, :48, 0] = 0
    for as_the_paper, sides in ((False, {True}), (True, {True, False})):
        seen = (varied(picture, as_the_paper, rng)[20:44, :, 0] for _ in range(20))
        assert {bool(each[:, 20:30].mean() < each[:, 66:76].mean()) for each in seen} == sides


def test_a_view_survives_being_a_number():
    for view in (
        View(),
        View("lying", "left", 345.0),
        View("standing", None, None),
        View("unknown", None, 90.0),
    ):
        assert view_of(code_of(view)) == view
    assert LIKE[code_of(View("standing", None, 359)), code_of(View("unknown", None, 40))]
    assert not LIKE[LEFT, RIGHT]


def test_the_papers_network_has_its_sizes_and_learns():
    recipe = read_as(AdaptRecipe, "paper", {"labelled_steps": 6, "steps": 1, "examples": 6})
    known, start = Domain.of(glimpses()[:48], PooledResNet), Joint.first(recipe)
    assert start.network().trunk.forward_features(torch.zeros(1, 3, 128, 128)).shape == (1, 512, 8, 8)
    divided = stages.Source.divided(known, recipe)
    losses = list((training := stages.on_labels(recipe, start, divided, {})).steps())
    assert np.mean(losses[-2:]) < np.mean(losses[:2])
    assert stages.result_of(training).network().embed([glimpses()[0].cutout]).shape == (1, 2, 513)


@pytest.fixture(scope="module")
def joint():
    return adapted({name: domain(name) for name in ("side", "infrared")})


def test_each_domain_has_norms_of_its_own_and_a_new_one_takes_the_nearest(joint):
    assert not torch.allclose(joint.norms["side"], joint.norms["infrared"], atol=0.01)
    for style in ("side", "infrared"):
        other_herd = Domain.of(glimpses(style, seed=1)[:32], CoatNetwork)
        assert torch.equal(norms_of(joint.network_for("new", other_herd)), joint.norms[style])


def test_a_farm_that_joins_changes_no_others_model(joint):
    later = Joint.unpack(adapted({"new": domain()}, joint, joining=True).pack())
    assert later.norms.keys() == {"side", "infrared", "new"}
    for name in joint.norms:
        before, after = (each.network_for(name, domain(name)).state_dict() for each in (joint, later))
        torch.testing.assert_close(before, after, rtol=0, atol=0)
    assert not any(torch.equal(later.norms["new"][:2], known[:2]) for known in joint.norms.values())


def test_a_step_costs_the_same_however_many_farms_wait_and_a_killed_run_ends_the_same():
    def begun(farms):
        targets = {str(n): domain(("side", "infrared")[n % 2]) for n in range(farms)}
        recipe = TINY.tried({"targets_at_once": 1, "hypass": False})
        return stages.without_labels(recipe, Joint.first(recipe), source(), targets)

    def cost(training):
        seen = []
        training.lesson.network[0].register_forward_pre_hook(lambda _, inputs: seen.append(len(inputs[0])))
        next(training.steps())
        return seen, sum(parameter.numel() for parameter in training.lesson.parameters())

    whole, broken, resumed = begun(2), begun(2), begun(2)
    assert cost(begun(200)) == cost(broken) == ([ANY, 16], cost(whole)[1])
    list(zip(range(2), broken.steps(), strict=False))
    resumed.resume(broken.checkpoint())
    list(whole.steps()), list(resumed.steps())
    assert resumed.losses == whole.losses
    assert stages.result_of(resumed).pack() == stages.result_of(whole).pack()


def _as_one_of_two_workers(rank, folder, targets, known):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    distributed.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
    training = stages.without_labels(TINY, Joint.first(TINY), known, targets)
    list(training.steps())
    torch.save([norms_of(each) for each in training.lesson.network[0].sets], folder / str(rank))


def test_each_domains_statistics_survive_two_workers(tmp_path):
    targets = {name: domain(name) for name in ("infrared", "side")}
    torch.multiprocessing.spawn(_as_one_of_two_workers, (tmp_path, targets, source()), 2)
    list((alone := stages.without_labels(TINY, Joint.first(TINY), source(), targets)).steps())
    first, second = (torch.stack(torch.load(tmp_path / rank)) for rank in "01")
    expected = torch.stack([norms_of(each) for each in alone.lesson.network[0].sets])
    assert torch.equal(first, second)
    assert not torch.equal(first[:, 2], expected[:, 2])  # The second worker's pictures have counted.
    assert torch.cdist(first[:, 2], expected[:, 2]).argmin(1).tolist() == [0, 1, 2]


def test_a_herd_of_black_cows_is_still_too_plain_to_name_after_adapting():
    rng = np.random.default_rng(0)
    cows = [solid_cow((0.035, 0.033, 0.037), rng) for _ in range(4)]
    tracks = [track for _ in range(3) for track in FARMS["overhead"].tracks(cows, 3, rng)]
    seen = [Glimpse("", cutout, View(), n) for n, track in enumerate(tracks) for cutout in track]
    herd = replace(Domain.of(seen, CoatNetwork), herd_size=4)
    network, calibration = stages.for_domain(adapted({"black": herd}), "black", herd)
    embeddings = network.embed([each.cutout for each in seen])
    assert np.mean(list(map(calibration.has_pattern, embeddings))) < 0.1


def test_the_benchmark_trains_the_same_whatever_the_targets_labels_are_and_resumes(tmp_path):
    def bench(folder, relabelled):
        shown = []
        made = Bench(
            "simulated", TINY, True, tmp_path, tmp_path / folder, lambda *a: shown.append(a) or print
        )
        made.places = {name: made.places[name] for name in ("overhead", "side")}
        known, target = (Domain.of(glimpses(name), CoatNetwork) for name in made.places)
        wrong = replace(target, animals=relabelled(target.animals))
        made.pictures = {"overhead": Pictures(known, known, known), "side": Pictures(wrong, target, wrong)}
        return made.rows("cumda_tracks", 1)[1].map, made.model("cumda_tracks", 0).pack(), len(shown)

    true, shuffled = bench("true", np.array), bench("shuffled", np.random.default_rng(0).permutation)
    assert true[1] == shuffled[1]
    assert true[0] > shuffled[0] + 0.2
    assert bench("true", np.array) == (*true[:2], 0)

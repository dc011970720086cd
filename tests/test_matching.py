import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from herdmark.gallery.calibration import NAMING_CONFIDENCE, Calibration, confidences
from herdmark.gallery.matching import gallery_of
from herdmark.gallery.similarity import most_varied
from herdmark.vision.view import View
from scripted import coat

CALIBRATION = Calibration(slope=25, offset=-10, too_plain=0.1)
views = st.builds(
    View, st.sampled_from(["standing", "lying", "unknown"]), st.none(), st.none() | st.floats(0, 359.9)
)


def gallery(references):
    animals, embeddings, seen = zip(*references, strict=True)
    return gallery_of(np.array(animals), np.array(embeddings), list(seen), CALIBRATION)


def like(query, *seen):
    return gallery([("a", coat("a"), view) for view in seen]).like(query).tolist()


def test_like_views_share_the_behaviour_and_lie_within_45_degrees():
    others = [View("standing", None, angle) for angle in (330, 55, 56, 190)] + [View("lying", "left", 10)]
    assert like(View("standing", None, 10), *others) == [True, True, False, False, False]


def test_the_side_lain_on_is_part_of_the_behaviour():
    sides = [View("lying", side, 0) for side in ("left", "right", None)]
    assert like(View("lying", "left", 0), *sides) == [True, False, True]


def test_the_window_widens_until_it_holds_m_min():
    far = [View("standing", None, 80 + n) for n in range(96)]  # m_min = 96 / 16 / 3
    assert like(View("standing", None, 0), *far) == [True] * 2 + [False] * 94


@given(views)
def test_an_unknown_view_is_like_any(view):
    assert like(view, View()) == like(View(), view) == [True]


def test_a_like_view_counts_for_more():
    facing = View("standing", None, 0)
    scores = gallery([("a", coat("x"), facing), ("b", coat("x"), View("lying", None, 0))]).scores(
        coat("x"), facing
    )
    assert scores[0] > scores[1] > 0.8


@given(st.integers(1, 5), st.integers(1, 50), views, views)
def test_few_good_references_beat_many_poor_ones(few, many, hers, query):
    references = [("a", coat("a", **{f"n{i}": 0.5}), hers) for i in range(few)]
    references += [("b", coat("b", a=0.6, **{f"m{i}": 0.5}), query) for i in range(many)]
    assert gallery(references).scores(coat("a"), query).argmax() == 0


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abcx"), views), max_size=60))
def test_a_name_is_doubted_just_where_another_of_the_herd_would_be_named(looks):
    herd = gallery([(animal, coat(animal), View()) for animal in "abc"])
    doubted = herd.may_name_others_than(
        np.array([name for name, _, _ in looks]), np.array([coat(seen) for _, seen, _ in looks])
    )
    assert doubted.tolist() == [
        confidences(herd.evidence(coat(seen), view))[herd.herd != name].max() >= NAMING_CONFIDENCE
        for name, seen, view in looks
    ]
    assert doubted.tolist() == [seen not in (name, "x") for name, seen, _ in looks]


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 9), views), min_size=1), views, st.randoms())
def test_the_order_of_references_is_of_no_account(rows, query, random):
    references = [(animal, coat(animal, **{f"n{n}": 1}), view) for animal, n, view in rows]
    scores = gallery(references).scores(coat("a"), query)
    random.shuffle(references)
    assert gallery(references).scores(coat("a"), query) == pytest.approx(scores, abs=1e-5)


def test_a_query_may_face_either_way():
    either_way = np.stack([coat("upside down")[0], coat("a")[0]])
    assert gallery([("a", coat("a"), View())]).scores(either_way, View()) == pytest.approx([0.97], abs=1e-3)


@given(arrays(float, st.integers(1, 30), elements=st.floats(-50, 50)))
def test_confidences_leave_room_for_a_stranger_and_fall_as_the_herd_grows(evidence):
    chances = confidences(evidence)
    assert chances.min() >= 0
    assert chances.sum() <= 1 + 1e-9
    assert (confidences(np.append(evidence, [-50] * 100))[: len(evidence)] <= chances + 1e-12).all()


def test_a_calibration_fitted_on_small_herds_holds_on_large_ones():
    rng = np.random.default_rng(0)

    def herd(size):
        truth = rng.integers(0, size * 3 // 2 + 4, (4000, 1)) == np.arange(size)
        return rng.normal(0.1 + 0.35 * truth, 0.1), truth

    calibration = Calibration.fitted(*herd(10), too_plain=0.1)
    scores, truth = herd(400)
    chances = confidences(calibration.evidence(scores))
    right = truth[np.arange(len(truth)), chances.argmax(1)]
    for low, high in ((0.3, 0.7), (0.7, 0.9), (0.9, 1)):
        band = (chances.max(1) > low) & (chances.max(1) <= high)
        assert right[band].mean() == pytest.approx(chances.max(1)[band].mean(), abs=0.06)


def test_variety_drops_copies_first_and_keeps_the_protected():
    embeddings = np.array([coat(name)[0] for name in "aaabbc"])
    assert most_varied(embeddings, 3, np.arange(6) == 2).tolist() in ([2, 3, 5], [2, 4, 5])

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from herdmark.gallery.matching import IN_ONE_PASS
from herdmark.herd import animals, galleries, log
from herdmark.herd.farm import embedded_farm
from herdmark.herd.references import PER_ANIMAL
from herdmark.pipeline import corrections, naming
from herdmark.vision.view import Posture, View
from scripted import LYING, Seen, coat, film, herd, names_in, standing, stored, turning


def day(number):
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=number)


def test_a_provisional_identity_covers_the_whole_track_and_lasts(farm, home):
    first = film(farm, "first", standing("a", "b"))
    assert [s.animal for s in first] == ["P-0001", "P-0002"] * 6
    assert all(s.provisional for s in first)

    second = film(embedded_farm(home, "home"), "second", standing("b", "stranger", "a"))
    assert [s.animal for s in second[:3]] == ["P-0002", "P-0003", "P-0001"]


def test_no_identity_comes_of_a_glimpse_a_hidden_animal_or_a_plain_coat(farm):
    assert names_in(film(farm, "glimpse", standing("a", frames=3))) == {None}
    assert names_in(film(farm, "hidden", [[Seen(coat("a"), hidden=0.6)]] * 20)) == {None}
    plain = film(farm, "plain", [[Seen(coat("black", plainness=0.2))]] * 20)
    assert [(s.track, s.animal) for s in plain] == [(1, None)] * 20
    assert herd(farm) == []


def test_a_weak_detection_carries_a_track_on_but_begins_none(farm):
    weak = [Seen(coat("a"), score=0.65), Seen(coat("shadow"), x=500, score=0.65)]
    assert [s.track for s in film(farm, "video", [*standing("a", frames=2), weak])] == [1, 1, 1]


def test_animals_that_cross_keep_their_tracks_through_the_occlusion(farm):
    frames = []
    for second in range(13):
        near, far = Seen(coat("a"), x=40 * second), Seen(coat("b"), x=480 - 40 * second)
        frames.append([near] if 5 <= second <= 7 else [near, far])
    sightings = film(farm, "crossing", frames)
    assert {(s.track, s.animal) for s in sightings} == {(1, "P-0001"), (2, "P-0002")}
    assert [s.box[0] for s in sightings if s.track == 1] == list(range(0, 481, 40))


def test_a_track_does_not_pass_to_a_neighbour_through_a_mask_that_holds_both(farm):
    apart = [[Seen(coat("a")), Seen(coat("b"), x=40, hidden=0.5)]] * 6
    as_one = [[Seen(coat("pair", a=0.5, b=0.45), x=15, posture=LYING)]] * 2
    sightings = film(farm, "video", apart + as_one + [[Seen(coat("b"), x=20, posture=LYING)]] * 6)
    assert [s.animal for s in sightings[-6:]] == ["P-0002"] * 6
    assert [s.track for s in sightings[-6:]] == [2] * 6


def test_a_stranger_who_steps_into_her_place_does_not_inherit_her_name(farm):
    sightings = film(farm, "video", standing("a") + standing("stranger", frames=3))
    assert [s.animal for s in sightings] == ["P-0001"] * 6 + [None] * 3


@pytest.mark.parametrize("plainness", [0.03, 0.25], ids=["pied", "solid"])
def test_a_track_that_slips_onto_a_somewhat_similar_stranger_is_cut(farm, plainness):
    stranger = [[Seen(coat("stranger", plainness, a=0.3))]] * 10
    sightings = film(farm, "slip", standing("a") + stranger)
    assert "P-0001" not in names_in(sightings[6:]) | names_in(film(farm, "later", stranger))


def test_a_track_that_slips_onto_a_known_animal_is_cut(farm):
    film(farm, "both", standing("a", "b"))
    sightings = film(farm, "slip", standing("a") + [[Seen(coat("b", a=0.55))]] * 4)
    assert [s.animal for s in sightings] == ["P-0001"] * 6 + ["P-0002"] * 4


def test_in_a_crowded_frame_only_the_track_that_slipped_is_cut(farm):
    def row(*coats):
        return [[Seen(each, x=300 * place) for place, each in enumerate(coats)]] * 6

    herd = [coat(f"cow {number}") for number in range(IN_ONE_PASS + 3)]
    names = [s.animal for s in film(farm, "all", row(*herd))[: len(herd)]]
    slipped = coat(f"cow {len(herd) - 1}", **{f"cow {len(herd) - 2}": 0.55})
    sightings = film(farm, "slip", row(*herd[:-1]) + row(*herd[:-2], slipped))
    assert [s.animal for s in sightings] == names[:-1] * 6 + [*names[:-2], names[-1]] * 6
    assert len({s.track for s in sightings}) == len(herd)


def test_of_two_lookalikes_in_one_frame_the_closer_gets_the_name(farm):
    film(farm, "alone", standing("a"))
    sightings = film(farm, "twins", [[Seen(coat("a", twin=0.8)), Seen(coat("a"), x=300)]] * 2)
    assert [s.animal for s in sightings] == [None, "P-0001"] * 2


def test_turning_teaches_the_other_flank(farm):
    film(farm, "turn", [[Seen(look)] for look in turning("left", "right")])
    assert names_in(film(farm, "other flank", standing("right", frames=1))) == {"P-0001"}


def test_a_sighting_needs_less_evidence_than_a_reference(farm):
    film(farm, "first", standing("a"))
    doubtful = next(
        look
        for look in (coat("a", other=weight / 50) for weight in range(40, 150))
        if film(farm, str(look[0, 0]), [[Seen(look)]])[0].confidence < 0.96
    )
    assert names_in(film(farm, "doubtful", [[Seen(doubtful)]] * 10)) == {"P-0001"}
    with farm.reading() as books:
        assert len(galleries.live(books).ids) == 1


def test_two_identities_are_merged_when_she_turns_round(farm):
    film(farm, "left", standing("left"))
    film(farm, "right", standing("right"))
    assert herd(farm) == ["P-0001", "P-0002"]
    film(farm, "turn", [[Seen(look)] for look in turning("left", "right")])
    assert herd(farm) == ["P-0001"]
    assert names_in(stored(farm)) == {"P-0001"}


def test_a_merge_that_a_person_undid_is_not_made_again(farm):
    film(farm, "left", standing("left"))
    film(farm, "right", standing("right"))
    film(farm, "turn", [[Seen(look)] for look in turning("left", "right")])
    with farm.writing() as books:
        corrections.undo(books, log.changes(books)[-1].id)
    film(farm, "turn again", [[Seen(look)] for look in turning("left", "right")])
    assert herd(farm) == ["P-0001", "P-0002"]


def test_animals_seen_together_are_never_merged(farm):
    film(farm, "together", standing("left", "right"))
    film(farm, "turn", [[Seen(look)] for look in turning("left", "right")])
    assert herd(farm) == ["P-0001", "P-0002"]


def test_an_animal_keeps_about_fifty_references(farm):
    film(farm, "long", [[Seen(coat("a", **{f"view{n}": 0.6}), posture=LYING)] for n in range(70)])
    with farm.reading() as books:
        assert len(galleries.live(books).ids) == PER_ANIMAL


def test_the_long_unseen_are_retired_and_keep_their_history(farm):
    film(farm, "january", standing("gone", "stays", "numbered"), day(0))
    with farm.writing() as books:
        animals.rename(books, animals.called(books, "P-0003"), "17")
    for number in (10, 20, 40):
        film(farm, f"day {number}", standing("stays"), day(number))
    later = film(farm, "later", standing("gone", "stays", "numbered", frames=1), day(41))
    assert [s.animal for s in later] == [None, "P-0002", "17"]
    assert "P-0001" in names_in(stored(farm))


def test_a_pause_in_filming_or_an_old_video_retires_nobody(farm):
    film(farm, "january", standing("a"), day(100))
    for number in (200, 200.1, 200.2):
        film(farm, f"other pen {number}", standing("b"), day(number))
    assert names_in(film(farm, "again", standing("a", frames=1), day(200.3))) == {"P-0001"}
    film(farm, "archive", standing("c"), day(0))
    assert names_in(film(farm, "more archive", standing("c", frames=1), day(1))) == {"P-0003"}


def test_farms_never_see_each_other(farm, home):
    film(farm, "video", standing("a"))
    neighbour = embedded_farm(home, "neighbour")
    assert names_in(film(neighbour, "video", standing("a", frames=1))) == {None}
    assert len(stored(neighbour)) == 1


@settings(max_examples=15)
@given(st.lists(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 6)), max_size=4), max_size=12))
def test_no_name_is_given_twice_in_a_frame(tmp_path_factory, scene):
    farm = embedded_farm(tmp_path_factory.mktemp("home"), "home")
    film(farm, "known", standing("a", "b"))
    sightings = film(farm, "video", [[Seen(coat(name), x=50 * x) for name, x in frame] for frame in scene])
    assert len(sightings) == sum(map(len, scene))
    named = [(s.frame, s.animal) for s in sightings if s.animal]
    assert len(named) == len(set(named))


def facing(degrees, *coats):
    return [[Seen(look, posture=Posture.sure_of(View("standing", None, degrees)))] for look in coats]


def turn():
    coats = turning("left", "right")
    return facing(0, *coats[:5]) + facing(90, *coats[5:8]) + facing(180, *coats[8:])


@pytest.mark.parametrize("known", [["left", "right"], ["right"]], ids=["two flanks", "founded in a turn"])
def test_two_doubtful_turns_show_that_two_identities_are_one_cow(farm, monkeypatch, known):
    monkeypatch.setattr(naming, "MERGING_CONFIDENCE", 2)
    for flank in known:
        film(farm, flank, facing(180 * (flank == "right"), *[coat(flank)] * 6))
    for number, identities in enumerate((2, 1)):
        film(farm, f"turn {number}", turn())
        assert len(herd(farm)) == identities


@pytest.mark.parametrize(
    "other",
    [facing(0, *[coat("right")] * 6), facing(180, *[coat("right", other=1.1)] * 6)],
    ids=["unlike her from the same view", "only somewhat like her"],
)
def test_a_cow_who_resembles_one_flank_of_another_is_not_merged_with_her(farm, monkeypatch, other):
    monkeypatch.setattr(naming, "MERGING_CONFIDENCE", 2)
    film(farm, "other", other)
    for number in range(3):
        film(farm, f"turn {number}", turn())
    assert herd(farm) == ["P-0001", "P-0002"]


def test_look_alikes_are_not_merged_however_often_a_track_fits_both(farm, monkeypatch):
    monkeypatch.setattr(naming, "MERGING_CONFIDENCE", 2)
    film(farm, "apart", standing("a") + [[]] * 10 + standing("b"))
    for number in range(3):
        film(farm, f"between {number}", [[Seen(coat("a", b=1))]] * 6)
    assert herd(farm) == ["P-0001", "P-0002"]

"""What a person takes back is gone, with all that the machine concluded from it."""

from pathlib import Path

import pytest

from herdmark.errors import HerdmarkError
from herdmark.herd import animals, galleries, log
from herdmark.pipeline import corrections
from herdmark.pipeline.enrolment import Offer, enrol
from herdmark.vision.view import View
from scripted import Seen, coat, film, herd, names_in, standing, stored, turning

TURN = [[Seen(look)] for look in turning("left", "right")]


def enrolled(farm, **coats):
    offers = [
        Offer(Path(c), animal, c, coat(c), View()) for animal, hers in coats.items() for c in hers.split()
    ]
    with farm.writing() as books:
        return enrol(books, offers)


def merged(farm, absorbed, kept):
    with farm.writing() as books:
        animals.merge(books, animals.called(books, absorbed), animals.called(books, kept), "person")
    return last_change(farm)


def last_change(farm):
    with farm.reading() as books:
        return log.changes(books)[-1].id


def undo(farm, change):
    with farm.writing() as books:
        corrections.undo(books, change)


def roll_back(farm):
    with farm.writing() as books:
        corrections.roll_back(books)


def who(farm, name):
    with farm.reading() as books:
        gallery = galleries.live(books)
        return [
            log.labels(books)[animal].name
            for animal in gallery.herd[gallery.scores(coat(name), View()) > 0.7]
        ]


def test_enrolling_twice_changes_nothing_and_one_picture_cannot_be_two_animals(farm):
    assert (enrolled(farm, A="a").version, enrolled(farm, A="a").version) == (1, None)
    with pytest.raises(HerdmarkError, match="cannot be of both"):
        enrolled(farm, B="b", C="b")
    assert herd(farm) == ["A"]


def test_enrolling_a_provisional_animal_gives_her_history_the_number(farm):
    film(farm, "video", standing("a", "b"))
    assert enrolled(farm, A="a").merged == {"P-0001": "A"}
    assert names_in(stored(farm)) == {"A", "P-0002"}


def test_moving_a_picture_corrects_what_was_named_and_learned_by_it(farm):
    enrolled(farm, A="b", B="left")
    assert names_in(film(farm, "video", TURN)) == {"B"}
    assert enrolled(farm, A="left", B="b").version == 3
    assert names_in(stored(farm)) == {"A"}
    assert (who(farm, "left"), who(farm, "right")) == (["A"], [])


@pytest.mark.parametrize("take_back", [roll_back, lambda farm: undo(farm, last_change(farm))])
def test_a_name_won_by_a_bad_reference_goes_with_it(farm, take_back):
    enrolled(farm, A="a")
    enrolled(farm, A="stranger")
    assert names_in(film(farm, "video", standing("stranger"))) == {"A"}
    take_back(farm)
    assert names_in(stored(farm)) == {None}
    assert (who(farm, "a"), who(farm, "stranger")) == (["A"], [])


def test_undoing_an_enrolment_brings_back_the_references_it_pushed_out(farm):
    good = [f"good{n}" for n in range(50)]
    enrolled(farm, A=" ".join(good))
    enrolled(farm, A=" ".join(f"bad{n}" for n in range(50)))
    undo(farm, last_change(farm))
    with farm.reading() as books:
        assert [row.cutout for row in galleries.active_references(books)] == good
        assert len(galleries.live(books).ids) == 50


def test_undoing_a_merge_returns_the_videos_filmed_meanwhile(farm):
    film(farm, "one", standing("a"))
    film(farm, "two", standing("left"))
    merge = merged(farm, "P-0002", "P-0001")
    film(farm, "meanwhile", TURN)
    undo(farm, merge)
    assert {(s.source, s.animal) for s in stored(farm)} == {
        ("one", "P-0001"),
        ("two", "P-0002"),
        ("meanwhile", "P-0002"),
    }
    assert (who(farm, "left"), who(farm, "right")) == (["P-0002"], [])


def test_merges_are_undone_last_first(farm):
    for name in "abc":
        film(farm, name, standing(name))
    first, second = merged(farm, "P-0001", "P-0002"), merged(farm, "P-0002", "P-0003")
    with pytest.raises(HerdmarkError, match=f"undo change {second} first"):
        undo(farm, first)
    undo(farm, second)
    undo(farm, first)
    assert [who(farm, name) for name in "abc"] == [["P-0001"], ["P-0002"], ["P-0003"]]


def test_a_rollback_keeps_a_later_animal_who_was_merged(farm):
    film(farm, "one", standing("a"))
    film(farm, "two", standing("b"))
    merge = merged(farm, "P-0002", "P-0001")
    roll_back(farm)
    undo(farm, merge)
    assert who(farm, "b") == ["P-0002"]


def test_only_the_changes_that_the_log_shows_can_be_undone(farm):
    film(farm, "video", standing("a"))
    with pytest.raises(HerdmarkError, match="no such change"):
        undo(farm, last_change(farm) + 1)
    undo(farm, last_change(farm))
    assert {(s.animal, s.confidence) for s in stored(farm)} == {(None, 0)}

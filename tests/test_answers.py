"""What a person says, and taking it back."""

import pytest
from sqlalchemy import select

from herdmark.herd import animals, galleries
from herdmark.pipeline import answers, corrections, flow
from herdmark.pipeline.questions import questions
from herdmark.stores.tables import Track
from scripted import Seen, coat, film, herd, names_in, standing, stored


def tracks(books):
    return books.session.scalars(select(Track).order_by(Track.id)).all()


def state(farm):
    with farm.reading() as books:
        gallery = galleries.live(books)
        return herd(farm), stored(farm), gallery.ids.tolist(), gallery.animals.tolist()


@pytest.fixture
def farm(farm):
    """Tracks 0 and 2 are P-0001, 1 is P-0002, and 3 and 4 are too short to be anybody."""
    for number, frames in enumerate(
        [standing("a", "b"), standing("a", frames=9), *[standing("c", frames=3)] * 2]
    ):
        film(farm, f"{number}.mp4", frames)
    return farm


@pytest.mark.parametrize(
    ("answer", "names"),
    [
        (lambda books, own: answers.confirm(books, own[3:], "7"), ["P-0001", "P-0002", "P-0001", "7", "7"]),
        (
            lambda books, own: answers.deny(books, own[2:3], animals.called(books, "P-0001")),
            ["P-0001", "P-0002", None, None, None],
        ),
        (
            lambda books, own: answers.split(books, animals.called(books, "P-0001"), own[:1]),
            ["P-0003", "P-0002", "P-0001", None, None],
        ),
        (
            lambda books, _: answers.name(books, animals.called(books, "P-0002"), "P-0001", insist=True),
            ["P-0001"] * 3 + [None] * 2,
        ),
    ],
    ids=["confirm", "deny", "split", "merge"],
)
def test_an_answer_corrects_history_outlasts_a_new_vote_and_can_be_undone(farm, answer, names):
    before = state(farm)
    with farm.writing() as books:
        change = answer(books, tracks(books))
    for stream in range(1, 5):
        flow.finish(farm, stream, None)
    with farm.writing() as books:
        known = animals.log.names(books)
        told = [known.get(track.animal_id, [None])[0] for track in tracks(books)]
        assert told == names
        corrections.undo(books, change.id)
    after = state(farm)
    assert (after[0], [s.animal for s in after[1]], *after[2:]) == (
        before[0],
        [s.animal for s in before[1]],
        *before[2:],
    )


def test_a_confirmation_teaches_and_a_denial_unteaches(farm):
    with farm.writing() as books:
        answers.confirm(books, tracks(books)[3:], "7")
        answers.deny(books, tracks(books)[1:2], animals.called(books, "P-0002"))
    assert names_in(film(farm, "c.mp4", standing("c", frames=2))) == {"7"}
    assert names_in(film(farm, "b.mp4", standing("b", frames=2))) == {None}


def test_two_in_one_picture_are_not_made_one_unless_a_person_insists(farm):
    with farm.writing() as books:
        with pytest.raises(answers.SeenTogetherError):
            answers.name(books, animals.called(books, "P-0002"), "P-0001")
        with pytest.raises(answers.SeenTogetherError):
            answers.confirm(books, tracks(books)[:2], "7")


def test_the_most_seen_are_asked_about_first_with_their_likeliest_numbers(farm):
    film(farm, "like c.mp4", [[Seen(coat("b", other=1.6))]] * 2)
    with farm.writing() as books:
        asked, count = questions(books, 0, 9)
        assert [(q.label and q.label.name, len(q.tracks)) for q in asked[:3]] == [
            ("P-0001", 2),
            ("P-0002", 1),
            (None, 2),
        ]
        answers.name(books, animals.called(books, "P-0002"), "7")
        last = questions(books, count - 2, 1)[0][0]
        assert [label.name for label, _ in last.likeliest] == ["7"]
        answers.deny(books, tracks(books)[-1:], last.likeliest[0][0])
        assert questions(books, count - 2, 1)[0][0].likeliest == []

import json

import pytest

from herdmark.errors import HerdmarkError
from herdmark.herd import animals, galleries, log
from herdmark.herd.farm import embedded_farm
from herdmark.pipeline import corrections
from herdmark.vision.view import View
from scripted import Seen, coat, film, herd, names_in, standing, stored, turning

AWKWARD = [
    "../../etc",
    "Robert'); DROP TABLE animals;--",
    "<script>alert(1)</script>",
    "[red]:cow:",
    "007",
    "Zoë",
]


def test_naming_carries_her_history_and_can_be_undone(farm, herdmark):
    film(farm, "video", standing("a"))
    herdmark("name", "P-0001", "0042", "--farm", "home")
    lines = [
        json.loads(line) for line in herdmark("sightings", "--farm", "home", "--json").stdout.splitlines()
    ]
    assert [(line["animal"], line["provisional"]) for line in lines] == [("0042", False)] * 6

    change = json.loads(herdmark("herd", "log", "--farm", "home", "--json").stdout.splitlines()[-1])
    herdmark("herd", "undo", change["change"], "--farm", "home")
    assert names_in(stored(farm)) == {"P-0001"}


def test_naming_onto_a_number_in_use_asks_first(farm, herdmark):
    film(farm, "one", standing("a"))
    film(farm, "two", standing("b"))
    herdmark("name", "P-0001", "7", "--farm", "home")
    for typed in ("", "n\n"):
        assert (
            "--yes" in herdmark("name", "P-0002", "7", "--farm", "home", typed=typed, succeeds=False).stderr
        )
    assert herd(farm) == ["7", "P-0002"]
    herdmark("name", "P-0002", "7", "--farm", "home", typed="y\n")
    assert names_in(stored(farm)) == names_in(film(farm, "three", standing("b"))) == {"7"}


def test_a_forced_merge_names_one_animal_a_frame_and_can_be_undone(farm, herdmark):
    before = film(farm, "video", standing("a", "b"))
    assert "same frame" in herdmark("name", "P-0002", "P-0001", "--farm", "home", typed="y\n").stderr
    assert sum(s.animal == "P-0001" for s in stored(farm)) == 6
    with farm.writing() as books:
        corrections.undo(books, log.changes(books)[-1].id)
    assert stored(farm) == before
    assert names_in(film(farm, "later", standing("b"))) == {"P-0002"}


def test_an_undo_that_later_changes_rest_on_is_refused(farm):
    film(farm, "video", standing("a", "b"))
    with farm.writing() as books:
        for old, new in (("P-0001", "1"), ("1", "2"), ("P-0002", "1")):
            animals.rename(books, animals.called(books, old), new)
        first, second, third = (change.id for change in log.changes(books)[-3:])
    for change, blocker in ((first, second), (second, third)):
        with pytest.raises(HerdmarkError, match=f"undo change {blocker} first"), farm.writing() as books:
            corrections.undo(books, change)
    assert herd(farm) == ["1", "2"]


@pytest.mark.parametrize("name", AWKWARD)
def test_names_stay_text(home, herdmark, name):
    farm = embedded_farm(home, name)
    film(farm, "video", standing("a"))
    herdmark("name", "P-0001", name, "--farm", name)
    assert names_in(stored(farm)) == {name}
    assert name in herdmark("herd", "list", "--farm", name, COLUMNS="200").stdout
    assert list(home.parent.iterdir()) == [home]
    assert [folder.name.isalnum() for folder in (home / "farms").iterdir()] == [True]


def test_accents_spelt_either_way_are_one_farm(home):
    assert embedded_farm(home, "Zoe\u0308").id == embedded_farm(home, " Zo\u00eb").id


@pytest.mark.parametrize("name", ["", "  ", "a\nb", "x" * 101])
def test_unusable_names_are_refused(home, name):
    with pytest.raises(HerdmarkError, match="printable characters"):
        embedded_farm(home, name)


def test_versions_share_chunks_and_never_change(farm):
    film(farm, "one", standing("a"))
    files = {path: path.read_bytes() for path in farm.objects.folder.glob("*/*")}
    film(farm, "two", standing("a", "b"))
    film(farm, "nothing new", standing("b"))
    with farm.reading() as books:
        first, second = (farm.manifest("coat", v.manifest) for v in galleries.versions(books))
    assert first.chunks.items() < second.chunks.items()
    assert all(path.read_bytes() == data for path, data in files.items())


def test_rollback_withdraws_views_but_loses_no_animal_or_name(farm, herdmark):
    film(farm, "one", standing("left"))
    film(farm, "two", [[Seen(look), Seen(coat("b"), x=400)] for look in turning("left", "right")])
    herdmark("name", "P-0001", "7", "--farm", "home")

    herdmark("gallery", "rollback", "--farm", "home")
    listed = herdmark("gallery", "list", "--farm", "home", "--json").stdout.splitlines()
    assert [json.loads(line)["current"] for line in listed] == [True, False]
    with farm.reading() as books:
        gallery = galleries.live(books)
        known = {name: gallery.scores(coat(name), View()).max() > 0.8 for name in ("left", "right", "b")}
    assert known == {"left": True, "right": False, "b": True}
    assert herd(farm) == ["7", "P-0002"]
    assert "no earlier" in herdmark("gallery", "rollback", "--farm", "home", succeeds=False).stderr

    herdmark("gallery", "rollback", "2", "--farm", "home")
    assert names_in(film(farm, "forward again", standing("right", frames=1))) == {"7"}

"""A gallery that is brought up to date is the one that would be loaded afresh."""

from contextlib import suppress

import numpy as np
import pytest

from herdmark.errors import HerdmarkError
from herdmark.herd import animals, galleries, log, references, roster
from herdmark.herd.farm import embedded_farm
from herdmark.pipeline import corrections
from herdmark.stores.tables import Animal
from herdmark.vision.view import View
from scripted import coat


def teach(books, animal, name):
    log.vote(
        books, references.new_reference(books, name, coat(name), View("lying", "left", 9), "machine"), animal
    )
    references.trim(books, animal)


def seen_by(farm):
    with farm.reading() as books:
        gallery = galleries.live(books)
    return [part.tolist() for part in (gallery.ids, gallery.animals, gallery.views, gallery.embeddings(...))]


@pytest.mark.parametrize("seed", range(3))
def test_any_run_of_changes_by_this_process_or_another(farm, home, seed, monkeypatch):
    monkeypatch.setattr(references, "PER_ANIMAL", 3)
    monkeypatch.setattr(references, "ROOM_TO_LEARN", 0)
    monkeypatch.setattr(galleries, "MOST_SMALL_CHUNKS", 2)
    monkeypatch.setattr(galleries, "AT_ONCE", 4)
    rng, other = np.random.default_rng(seed), embedded_farm(home, "home")
    for step in range(50):
        with suppress(HerdmarkError), (farm, other)[rng.integers(2)].writing() as books:
            labels = [*rng.permutation(list(log.labels(books).values()))]
            match rng.integers(10) if len(labels) > 1 else 0:
                case 0:
                    teach(books, roster.arrive(books, str(step))[0].animal_id, str(step))
                case 1:
                    animals.merge(books, *labels[:2], "person")
                case 2:
                    roster.set_away(books, books.own(Animal, labels[0].animal_id), rng.random() < 0.5)
                case 3:
                    corrections.undo(books, log.changes(books)[-1].id)
                case 4:
                    galleries.seal(books, "a test")
                case 5:
                    corrections.roll_back(books)
                case 6:
                    teach(books, labels[0].animal_id, f"never {step}")
                    galleries.live(books)
                    raise HerdmarkError("it is rolled back")
                case _:
                    teach(books, labels[0].animal_id, str(step))
        assert seen_by(farm) == seen_by(embedded_farm(home, "home"))


def test_each_reference_keeps_its_embedding_across_chunks(farm, home, monkeypatch):
    monkeypatch.setattr(galleries, "CHUNK", 8)
    monkeypatch.setattr(galleries, "MOST_SMALL_CHUNKS", 2)
    names = [str(number) for number in range(23)]
    for name in names:
        with farm.writing() as books:
            teach(books, roster.arrive(books, name)[0].animal_id, name)
            if int(name) in (16, 17, 18, 19):
                galleries.seal(books, "a test")
    assert seen_by(embedded_farm(home, "home"))[-1] == [coat(name)[0].tolist() for name in names]


def test_an_update_neither_copies_nor_disturbs_the_embeddings(farm):
    with farm.writing() as books:
        teach(books, cow := roster.arrive(books, "7")[0].animal_id, "left")
        before = galleries.live(books)
        teach(books, cow, "right")
        after = galleries.live(books)
    assert np.shares_memory(before.pool, after.pool)
    assert [gallery.scores(coat("right"), View()).item() > 0.8 for gallery in (before, after)] == [
        False,
        True,
    ]

import csv
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from herdmark.errors import HerdmarkError
from herdmark.evaluation.dataset import Item, read_dataset
from herdmark.evaluation.metrics import Embedded, evaluate
from herdmark.gallery.calibration import Calibration
from herdmark.vision.view import View
from scripted import coat

ROWS = [
    [f"{animal}/{role}.jpg", animal, "test", role]
    for animal in ("007", "Zoë, jr")
    for role in ("reference", "query")
]
HEADER = ["file", "animal", "split", "role"]


def embedded(*rows):
    return Embedded(
        np.array([row[0] for row in rows]), np.array([row[1] for row in rows]), [View()] * len(rows)
    )


def index(folder, rows, encoding="utf-8", **dialect):
    with (folder / "index.csv").open("w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows(rows)
    return folder


def test_across_lights_only_one_lights_references_count():
    references = embedded(("a", coat("a")), ("b", coat("b")), ("a", coat("night")), ("c", coat("c")))
    queries = embedded(("a", coat("night", b=0.3)), ("b", coat("b")), ("c", coat("c")))
    result = evaluate(
        replace(references, lights=np.array(["day", "day", "night", "night"])),
        replace(queries, lights=np.array(["night"] * 3)),
        Calibration(slope=25, offset=-10, too_plain=0.1),
    )
    shown = {name: (group.queries, group.rank1.value) for name, group in result.by_light.items()}
    assert (result.rank[1].value, shown) == (1, {"day to night": (2, 0.5), "night to night": (2, 1)})


def test_a_worked_example():
    references = embedded(*((name, coat(name)) for name in "abc"))
    mistaken = ("c", coat("a", c=0.3))
    queries = embedded(*((name, coat(name)) for name in "abc"), mistaken)
    result = evaluate(references, queries, Calibration(slope=25, offset=-10, too_plain=0.1))
    assert [result.rank[n].value for n in (1, 2, 5)] == [0.75, 1, 1]
    assert (result.rank[1].low, result.rank[1].high) == (0.5, 1)
    assert result.mean_average_precision.value == (3 + 1 / 2) / 4
    # The mistaken query takes a's name as a stranger, takes it again when both are enrolled, and gets none
    # when a is left out.
    assert result.default.strangers_named.value == 1 / 4
    assert result.default.named_wrongly.value == 1 / 8
    assert result.default.named_correctly.value == 6 / 8
    assert (result.calibration[-1].trials, result.calibration[-1].accuracy) == (8, 6 / 8)


@given(
    st.sampled_from(",;\t"),
    st.sampled_from([str.lower, str.upper, str.title]),
    st.sampled_from(["utf-8", "utf-8-sig"]),
    st.lists(st.sampled_from([[], ["", "", "", ""], ["Herd of 2026"]]), max_size=3),
    st.permutations(range(4)),
)
def test_an_index_reads_the_same_however_it_was_saved(
    tmp_path_factory, delimiter, case, encoding, above, order
):
    rows = [
        list(map(case, HEADER)),
        *([file, animal, case(split), case(role)] for file, animal, split, role in ROWS),
    ]
    rows = [*above, *([row[column] for column in order] for row in rows), ["", "", "", ""]]
    folder = index(tmp_path_factory.mktemp("set"), rows, encoding, delimiter=delimiter)
    assert read_dataset(folder) == [
        Item(folder / file, animal, role == "reference") for file, animal, _, role in ROWS
    ]


def test_only_test_animals_are_used_unless_asked(tmp_path):
    index(tmp_path, [HEADER, *ROWS, ["x.jpg", "x", "train", "query"]])
    assert (len(read_dataset(tmp_path)), len(read_dataset(tmp_path, split="all"))) == (4, 5)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([["picture", "cow"], *ROWS], "no header"),
        ([HEADER, *ROWS, ["x.jpg", "x", "test", "probe"]], "line 6: role must be"),
        ([HEADER, *ROWS, ["x.jpg"]], "line 6: the row lacks"),
        ([HEADER, *ROWS, ROWS[0]], "listed twice"),
        ([HEADER, *ROWS[:2]], "at least two animals"),
    ],
)
def test_a_bad_index_gets_its_cause(tmp_path, rows, cause):
    with pytest.raises(HerdmarkError, match=cause):
        read_dataset(index(tmp_path, rows))


def test_a_folder_gives_five_references_an_animal_but_at_most_half(tmp_path):
    for animal, pictures in (("a", 20), ("b", 4)):
        (tmp_path / animal).mkdir()
        for number in range(pictures):
            (tmp_path / animal / f"{number}.jpg").touch()
    assert [item.animal for item in read_dataset(tmp_path) if item.is_reference] == ["a"] * 5 + ["b"] * 2

from datetime import date, datetime

import pytest
from openpyxl import Workbook

from herdmark.errors import HerdmarkError
from herdmark.herd import animals, galleries, log, roster
from herdmark.herd.herd_list import read_herd_list
from herdmark.herd.importing import import_list
from herdmark.pipeline import corrections
from herdmark.stores.tables import Animal
from scripted import film, herd, names_in, standing, stored

A, B, C = "982000123456789", "982000123456790", "982000123456791"
CLEAN = f"ID,PEN,EID,BDAT\n1042,3,{A},3/14/2021\n1043,4,{B},4/5/2022\n"
EXPECTED = [("1042", "3", A, date(2021, 3, 14)), ("1043", "4", B, date(2022, 4, 5))]


@pytest.fixture
def saved(tmp_path):
    def saved(text):
        (path := tmp_path / "herd.csv").write_text(text, encoding="utf-8")
        return path

    return saved


@pytest.fixture
def imported(farm, saved):
    def imported(text, apply=True):
        with farm.writing() as books:
            return [
                f"{s.animal} {s.what}"
                for s in import_list(books, "herd.csv", read_herd_list(saved(text)), apply)
            ]

    return imported


def facts(path, dates=None):
    return [
        (r.name, r.particulars.pen, r.particulars.eid, r.particulars.born)
        for r in read_herd_list(path, dates)
    ]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        f'ID,PEN,EID,BDAT\n"1,042",3.0,{A}.0,2021-03-14\n"=""1043""",4,{B},2022-04-05\n-----\n',
        f'"    ID","PEN","             EID","    BDAT",\n'
        f'" 1042"," 3","{A}"," 3/14/21",\n1043,4,{B}, 4/ 5/22,\nTotal: 2\n',
        f"Hilltop herd\n\nCow;Group;RFID;Birth Date\n"
        f"1042;3;982 000123456789;14.03.2021\n;;;\n1043;4;'{B};05.04.2022\n",
        f"\ufeffid\tpen\teid\tdob\r\n1042\t3\t{A}\t14/03/2021 00:00\r\n"
        f"id\tpen\teid\tdob\r\n1043\t4\t{B}\t5-Apr-22\r\n\t7\r\n",
    ],
    ids=["clean", "formatted", "dairycomp", "european", "paged"],
)
def test_a_list_reads_alike_however_it_was_saved(saved, text):
    assert facts(saved(text)) == EXPECTED


def test_a_workbook_reads_as_its_csv_does(tmp_path):
    book = Workbook()
    sheet = book.create_sheet("Cows")
    for row in (
        ["Herd"],
        [],
        ["ID", "Pen", "EID", "BDAT"],
        [1042.0, 3, int(A), datetime.fromisoformat("2021-03-14")],
    ):
        sheet.append(row)
    sheet.append([1043, "4", float(B), date(2022, 4, 5)])
    sheet.append(["TOTAL", 2])
    book.save(path := tmp_path / "herd.XLSX")
    assert facts(path) == EXPECTED
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(HerdmarkError, match="not an Excel workbook"):
        facts(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ID,BDAT\n1,1/1/21\n2,4/5/22\n", "row 3: 4/5/22 could be day/month or month/day"),
        ("ID,BDAT\n1,13/1/21\n2,1/13/22\n", "row 2: 13/1/21 could be"),
        ("ID,BDAT\n1,2/30/21\n", "row 2: '2/30/21' is not a date"),
        ("ID,EID\n\n1,9.82E+14\n", "row 3: Excel has rounded 9.82E"),
        ("ID,EID\n1,982000000000000\n", "row 2: Excel has rounded"),
        ("ID,EID\n1,12345\n", "row 2: '12345' is no electronic id"),
        (f"ID,EID\n,{A}\n2,\n", "row 2: it has no number"),
        ("ID,Status\n1,maybe\n", "row 2: the status 'maybe'"),
        ("ID,PEN\n#N/A,2\n", "row 2: a cell holds Excel's error"),
        ("ID,Cow\n1,2\n", "two columns could be the id"),
        ("ID,PEN\n1,1\n2,1\n1,2\n", "row 4: 1 has the number or a tag of row 2"),
    ],
)
def test_a_fault_is_named_with_its_row_and_nothing_changes(farm, imported, text, message):
    with pytest.raises(HerdmarkError, match=message):
        imported(text)
    assert herd(farm) == []


def test_an_order_that_is_given_settles_the_dates(saved):
    assert facts(saved("ID,BDAT\n2,4/5/22\n"), "dmy")[0][3] == date(2022, 5, 4)


def test_it_previews_repeats_as_nothing_and_leaves_the_absent_alone(farm, imported):
    preview = imported(CLEAN, apply=False)
    assert herd(farm) == []
    assert imported(CLEAN) == preview != []
    assert imported(CLEAN) == []
    assert imported("ID,PEN\n1042,7\n") == ["1042 pen 7"]
    assert imported(f"ID,EID\n1043,{A}\n1042,{B}\n") == ["1042 becomes 1043", "1043 becomes 1042"]
    assert imported(f"ID,EID,BDAT\n1043,{C},2021-03-14\n") == [f"1043 electronic id {C}"]


@pytest.mark.parametrize("text", [f"ID,EID,Status\n7,{C},\n7,{A},sold\n", "ID,Status\n7,sold\n7,present\n"])
def test_a_number_that_is_used_again_inherits_nothing(farm, imported, text):
    film(farm, "old.mp4", standing("a"))
    with farm.writing() as books:
        animals.rename(books, animals.called(books, "P-0001"), "7")
    imported(f"ID,EID\n7,{A}\n")
    with pytest.raises(HerdmarkError, match="row 2: another animal is 7"):
        imported(f"ID,EID\n7,{C}\n")
    assert sorted(step[:8] for step in imported(text)) == ["7 arrive", "7 leaves"]
    assert imported(text) == []
    with farm.writing() as books:
        newcomer = animals.called(books, "7").animal_id
        assert (log.belongings(books, newcomer), len(galleries.live(books).herd)) == ([], 0)
        with pytest.raises(HerdmarkError, match="7 is in use again"):
            corrections.undo(
                books, next(change.id for change in log.changes(books) if change.kind == "leave")
            )
    assert names_in(stored(farm)) == {"7"}


def test_one_who_is_away_does_not_match_until_she_returns(farm, imported):
    film(farm, "1.mp4", standing("a"))
    assert imported("ID,Status\nP-0001,away\n")[-1] == "P-0001 goes away"
    assert names_in(film(farm, "2.mp4", standing("a", frames=3))) == {None}
    assert imported("ID,Status\nP-0001,Present\n") == ["P-0001 returns"]
    assert names_in(film(farm, "3.mp4", standing("a", frames=3))) == {"P-0001"}
    with farm.writing() as books:
        corrections.undo(books, roster.leave(books, label := animals.called(books, "P-0001")).id)
        assert roster.status_of(books.own(Animal, label.animal_id)) == "present"


def test_the_command_asks_first(herdmark, farm, saved):
    assert "arrives" in herdmark("herd", "import", saved(CLEAN), "--farm", "home", succeeds=False).stdout
    assert herd(farm) == []
    herdmark("herd", "import", saved(CLEAN), "--farm", "home", typed="y\n")
    assert herd(farm) == ["1042", "1043"]


def test_an_untagged_cow_is_not_taken_for_a_dead_one_of_her_number(farm, imported):
    imported("ID\n1042\n")
    with pytest.raises(HerdmarkError, match="row 2: two rows are 1042"):
        imported(f"ID,EID,RPRO\n1042,{A},SLD/DIE\n1042,{B},present\n")


def test_a_tag_that_is_used_again_brings_a_new_animal(farm, imported):
    imported(CLEAN)
    imported(f"ID,EID,Status\n1042,{A},sold\n")
    assert imported(f"ID,EID,BDAT\n2001,{A},3/14/2026\n")[0].startswith("2001 arrives")


def test_the_tag_of_one_who_has_left_under_another_number_is_refused_until_a_person_decides(farm, imported):
    imported(CLEAN)
    imported(f"ID,EID,Status\n1042,{A},sold\n")
    assert imported(f"ID,EID\n1042,{A}\n") == []
    with pytest.raises(HerdmarkError, match="row 2: 2001 has a tag of 1042, who has left"):
        imported(f"ID,EID\n2001,{A}\n")
    with farm.writing() as books:
        newcomer = books.own(Animal, roster.arrive(books, "2001")[0].animal_id)
        roster.describe(books, newcomer, roster.Particulars(eid=A))
    assert imported(f"ID,EID,PEN\n2001,{A},5\n") == ["2001 pen 5"]

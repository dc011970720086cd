"""A herd list, as DairyComp and Excel save it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from herdmark.errors import HerdmarkError
from herdmark.frames.table import read_table
from herdmark.herd.roster import Particulars, Status
from herdmark.names import clean_name

DateOrder = Literal["mdy", "dmy"]
NUMBER: dict[str, tuple[str, ...]] = {
    "id": ("cow", "cow id", "cow number", "animal", "animal id", "animal number", "number", "no", "no.")
}
OTHERS = {
    "eid": ("rfid", "electronic id", "e-id", "eid tag", "iso id"),
    "national_tag": ("national tag", "national id", "official id", "usda", "ccia"),
    "born": ("bdat", "birth date", "birthdate", "date of birth", "dob"),
    "pen": ("group",),
    "status": ("rpro",),
}
LEFT = {"left", "sold", "dead", "died", "culled", "sld/die"}
AWAY, PRESENT = {"away"}, {"present", "here", "active"}
BREEDING = {"fresh", "ok/open", "open", "bred", "preg", "dry", "no bred", "dnb", "bullcaf", "heifer"}
BLANKS = {"", "-", "0", "n/a", "nan"}
TOTALS = re.compile(r"(sub-?|grand )?(totals?|sum|count|average|avg)\b|\W{2,}$", re.IGNORECASE)
SLASHED = re.compile(r"(\d{1,2}) ?[/-] ?(\d{1,2}) ?[/-] ?(\d{2}|\d{4})")
SPELLINGS = (
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%d.%m.%y",
    "%d-%b-%y",
    "%d-%b-%Y",
    "%d%b%y",
    "%d %b %Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
)
MAX_ANIMALS, SHOWN_FAULTS = 50_000, 10


@dataclass(frozen=True)
class Listed:
    row: int
    name: str
    particulars: Particulars  # An empty cell says nothing.
    status: Status | None


def read_herd_list(path: Path, dates: DateOrder | None = None) -> list[Listed]:
    header, rows = read_table(path, NUMBER, OTHERS)
    for column in (*NUMBER, *OTHERS):
        if header.count(column) > 1:
            raise HerdmarkError(f"{path}: two columns could be the {column}; take one of them out")
    if len(rows) > MAX_ANIMALS:
        raise HerdmarkError(f"{path}: past the limit of {MAX_ANIMALS} animals")
    rows = [(n, row) for n, row in rows if not _is_furniture(row, n == rows[-1][0])]
    order, listed, faults = dates or _order_shown([row.get("born", "") for _, row in rows]), [], []
    for number, row in rows:
        try:
            listed.append(_listed(number, row, order))
        except HerdmarkError as error:
            faults.append(f"row {number}: {error}")
    require_none(path.name, faults)
    if not listed:
        raise HerdmarkError(f"{path}: it lists no animal")
    return listed


def require_none(source: str, faults: list[str]) -> None:
    if faults:
        more = f"; and {len(faults) - SHOWN_FAULTS} more" * (len(faults) > SHOWN_FAULTS)
        raise HerdmarkError(f"{source}: nothing was changed: {'; '.join(faults[:SHOWN_FAULTS])}{more}")


def _is_furniture(row: dict[str, str], is_last: bool) -> bool:
    """A totals line, a rule, or the header again at the top of a page."""
    first = next(filter(None, row.values()), "")
    if TOTALS.match(first) or row["id"].lower() in ("id", *NUMBER["id"]):
        return True
    return is_last and not any(row.get(column) for column in ("id", "eid", "national_tag", "born"))


def _listed(number: int, row: dict[str, str], order: DateOrder | None) -> Listed:
    cells = {name: _plain(text) for name, text in row.items() if name in NUMBER | OTHERS}
    given: dict[str, object] = {
        name: text for name in Particulars.model_fields if (text := cells.get(name, "")).lower() not in BLANKS
    }
    if not row["id"]:
        raise HerdmarkError("it has no number")
    for text in (row["id"], *(str(given.get(name, "")) for name in ("eid", "national_tag"))):
        if re.fullmatch(r"\d([.,]\d+)?E\+\d+|\d{6,9}0{6,}", text, re.IGNORECASE):
            raise HerdmarkError(
                f"Excel has rounded {text}; export the list again, and keep that column as text"
            )
    if "born" in given:
        given["born"] = _date(cells["born"], order)
    try:
        particulars = Particulars.model_validate(given)
    except ValidationError as error:
        field = str(error.errors()[0]["loc"][0])
        raise HerdmarkError(
            f"{cells[field]!r:.40} is no {'electronic id of 15 digits' if field == 'eid' else field}"
        ) from None
    return Listed(
        number, clean_name(cells["id"], "an animal"), particulars, _status(cells.get("status", "").lower())
    )


def _plain(text: str) -> str:
    """Without what a spreadsheet adds: the marks that keep a number as text, and those that format one."""
    text = re.sub(r"""^="(.*)"$|^'(\d.*)""", r"\1\2", text)
    if re.fullmatch(r"#[A-Z/0]+[!?]|#N/A|#+", text):
        raise HerdmarkError(f"a cell holds Excel's error {text}")
    if re.fullmatch(r"\d{1,3}(,\d{3})+", text):
        return text.replace(",", "")
    return re.sub(r"^(\d+)[.,]00?$", r"\1", text)


def _status(word: str) -> Status | None:
    if word in BLANKS | BREEDING:
        return None
    if word not in LEFT | AWAY | PRESENT:
        raise HerdmarkError(f"the status {word!r:.40} is not present, away or left")
    return "left" if word in LEFT else "away" if word in AWAY else "present"


def _order_shown(texts: list[str]) -> DateOrder | None:
    """By the dates that can be read only one way, if they agree."""
    found = [match for text in texts if (match := SLASHED.fullmatch(_without_time(text)))]
    day_first, month_first = (any(int(match[part]) > 12 for match in found) for part in (1, 2))
    return None if day_first == month_first else "dmy" if day_first else "mdy"


def _date(text: str, order: DateOrder | None) -> date:
    plain, spellings = _without_time(text), list(SPELLINGS)
    if match := SLASHED.fullmatch(plain):
        if order is None and int(match[1]) != int(match[2]):
            raise HerdmarkError(f"{text} could be day/month or month/day; say which the dates are")
        plain, year = "/".join(match.groups()), "%y" if len(match[3]) == 2 else "%Y"
        spellings = [f"%d/%m/{year}" if order == "dmy" else f"%m/%d/{year}"]
    for spelling in spellings:
        with suppress(ValueError):
            return datetime.strptime(f"{plain} Z", f"{spelling} %z").date()
    raise HerdmarkError(f"{text!r:.40} is not a date")


def _without_time(text: str) -> str:
    return re.sub(r"[ T]\d{1,2}:\d{2}.*", "", text)

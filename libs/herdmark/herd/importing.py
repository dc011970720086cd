"""Bringing the herd in line with a list. Whoever is not in the list stays as she is."""

from collections import defaultdict
from dataclasses import dataclass

from sqlalchemy import select

from herdmark.errors import HerdmarkError
from herdmark.herd import log, roster
from herdmark.herd.farm import Books
from herdmark.herd.herd_list import Listed, require_none
from herdmark.stores.tables import Animal, Label

LASTING = ("eid", "national_tag", "born")
WORDS = {**roster.UNIQUE, "born": "birth date", "pen": "pen"}


@dataclass(frozen=True)
class Step:
    row: int
    animal: str
    what: str


def import_list(books: Books, source: str, listed: list[Listed], apply: bool) -> list[Step]:
    """All of it or nothing. Unless it is to `apply`, it is done and taken back, to show what it would do."""
    with books.session.begin_nested() as attempt:
        steps = _carry_out(books, _Herd(books, listed).matched(source))
        if not apply:
            attempt.rollback()
            books.farm.held.clear()
    return sorted(steps, key=lambda step: step.row)


class _Herd:
    """Numbers are used again, so an animal is known first by her tags."""

    def __init__(self, books: Books, listed: list[Listed]) -> None:
        self._listed, self._labels = listed, log.labels(books)
        self._staying = {row.name for row in listed if row.status != "left"}
        self._leaving = {row.name: row for row in listed if row.status == "left"}
        self._by: dict[tuple[str, object], list[Animal]] = defaultdict(list)
        for animal in books.session.scalars(
            select(Animal).filter_by(farm_id=books.farm.id).order_by(Animal.id.desc())
        ):
            label = self._labels.get(animal.id)
            if label or animal.left_as:
                self._by["name" if label else "left", label.name if label else animal.left_as].append(animal)
                for tag in roster.UNIQUE:
                    self._by[tag, getattr(animal, tag)].append(animal)

    def matched(self, source: str) -> list[tuple[Listed, Animal | None]]:
        """Each row that is not of an animal long gone, with her if she is known."""
        pairs, faults, taken = [], [], dict[object, int]()
        for row in self._listed:
            try:
                animal = self._animal_in(row)
            except HerdmarkError as error:
                faults.append(f"row {row.row}: {error}")
                continue
            if animal.left_as if animal else row.status == "left":
                continue
            tags = [(tag, value) for tag in roster.UNIQUE if (value := getattr(row.particulars, tag))]
            marks = filter(None, (animal, row.status != "left" and row.name, *tags))
            if (first := min(taken.setdefault(mark, row.row) for mark in marks)) != row.row:
                faults.append(f"row {row.row}: {row.name} has the number or a tag of row {first}")
            pairs.append((row, animal))
        freed = {
            animal
            for row, animal in pairs
            if animal and (row.status == "left" or row.name != self._labels[animal.id].name)
        }
        for row, animal in pairs:
            if row.status != "left" and set(self._by["name", row.name]) - freed - {animal}:
                faults.append(
                    f"row {row.row}: another animal is {row.name}; if she has gone, mark her as left"
                )
        require_none(source, faults)
        return pairs

    def _animal_in(self, row: Listed) -> Animal | None:
        tagged = [
            found
            for tag in roster.UNIQUE
            if (value := getattr(row.particulars, tag))
            for found in self._by[tag, value]
            if not found.left_as or _agreement(row, found) >= 0  # or her tag is being used again
        ]
        if len(here := {animal for animal in tagged if not animal.left_as}) > 1:
            raise HerdmarkError("its two tags are two animals'")
        if here:
            return here.pop()
        if tagged:
            return _gone_in(row, tagged[0])
        holder = next((animal for animal in self._by["name", row.name] if _agreement(row, animal) >= 0), None)
        for gone in self._by["left", row.name]:
            if _agreement(row, gone) > 0 and not (holder and _agreement(row, holder)):
                return gone
            if row.status == "left" and holder and not _agreement(row, holder) and not _agreement(row, gone):
                if row.name in self._staying:
                    return gone
                raise HerdmarkError(f"two animals have been {row.name}; give her tag or birth date")
        is_described = any(getattr(row.particulars, field) for field in LASTING)
        if (
            holder
            and row.status == "left"
            and row.name in self._staying
            and is_described
            and not _agreement(row, holder)
        ):
            raise HerdmarkError(
                f"two rows are {row.name}, and either may be ours; give her tag or birth date on her page"
            )
        leaver = self._leaving.get(row.name)
        if holder and leaver and leaver is not row and not _agreement(row, holder):
            return (
                None if self._animal_in(leaver) is holder else holder
            )  # She takes over the leaver's number.
        return holder


def _gone_in(row: Listed, gone: Animal) -> Animal:
    """A list may still have one who has left. But under another number, her tag may be a newcomer's."""
    if row.status == "left" or row.name == gone.left_as or (gone.born and row.particulars.born):
        return gone
    raise HerdmarkError(
        f"{row.name} has a tag of {gone.left_as}, who has left; for a newcomer, give the tag on her page"
    )


def _agreement(row: Listed, animal: Animal) -> int:
    """1 if it is she, -1 if it is another, 0 if nothing tells. Tags are replaced, and birthdays are not."""
    said = {
        field: getattr(row.particulars, field) == getattr(animal, field)
        for field in LASTING
        if getattr(row.particulars, field) and getattr(animal, field)
    }
    return 0 if not said else 1 if said.get("born", all(said.values())) else -1


def _carry_out(books: Books, pairs: list[tuple[Listed, Animal | None]]) -> list[Step]:
    """Numbers are given up before any is given out, since two animals may have swapped."""
    labels, steps, renamed = log.labels(books), [], []
    for row, animal in pairs:
        label: Label | None = labels.get(animal.id) if animal else None
        if label and row.status == "left":
            roster.leave(books, label)
            steps.append(Step(row.row, label.name, "leaves"))
        elif label and (label.name != row.name or label.provisional):
            log.end_label(
                change := log.begin(books, "name", "person", f"{label.name} named {row.name}"), label
            )
            renamed.append((change, label.animal_id, row.name))
            steps.append(Step(row.row, label.name, f"becomes {row.name}"))
    books.session.flush()
    for change, number, name in renamed:
        log.give_label(books, change, number, name, provisional=False)
    for row, known in pairs:
        animal = known or books.session.get_one(Animal, roster.arrive(books, row.name)[0].animal_id)
        news = {field: value for field, value in row.particulars if value and value != getattr(animal, field)}
        changes = [f"{WORDS[field]} {value}" for field, value in news.items()]
        if row.status in ("present", "away") and row.status != roster.status_of(animal):
            roster.set_away(books, animal, row.status == "away")
            changes.append("goes away" if animal.away else "returns")
        for field, value in news.items():
            setattr(animal, field, value)
        if changes or not known:
            steps.append(Step(row.row, row.name, ", ".join(["arrives"] * (not known) + changes)))
    return steps

"""Animals come, go away for a while, and leave for good."""

import re
from datetime import date
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field
from sqlalchemy import select

from herdmark.errors import HerdmarkError
from herdmark.herd import animals, log
from herdmark.herd.farm import Books
from herdmark.names import Name
from herdmark.stores.tables import Animal, Change, Label, now

Status = Literal["present", "away", "left"]
Eid = Annotated[
    str,
    Field(pattern=r"^[0-9]{15}$"),
    BeforeValidator(lambda given: re.sub(r"[\s.-]", "", given) if isinstance(given, str) else given),
]
UNIQUE = {"eid": "electronic id", "national_tag": "national tag"}


class Particulars(BaseModel):
    eid: Eid | None = None
    national_tag: Name | None = None
    born: date | None = None
    pen: Name | None = None


def status_of(animal: Animal) -> Status:
    return "left" if animal.left_as else "away" if animal.away else "present"


def label_of(books: Books, animal_id: int) -> Label:
    books.own(Animal, animal_id)
    label = books.session.scalar(select(Label).filter_by(animal_id=animal_id, until=None))
    if label is None:
        raise HerdmarkError("that animal has left, or was merged into another")
    return label


def arrive(books: Books, name: str) -> tuple[Label, Change]:
    if log.label_named(books, name):
        raise HerdmarkError(f"{name} is in use")
    change = log.begin(books, "arrive", "person", f"{name} arrived")
    return animals.arrive(books, change, name), change


def leave(books: Books, label: Label) -> Change:
    """Her history and her references stay her own. Her number is free."""
    change = log.begin(books, "leave", "person", f"{label.name} left")
    log.end_label(change, label)
    books.session.get_one(Animal, label.animal_id).left_as = label.name
    books.gallery_changed()
    return change


def set_away(books: Books, animal: Animal, away: bool) -> None:
    if animal.away != away:
        animal.away, animal.returned_at = away, None if away else now()
        books.gallery_changed()


def describe(books: Books, animal: Animal, particulars: Particulars) -> None:
    """Sets those that were given."""
    for field in particulars.model_fields_set & Particulars.model_fields.keys():
        value = getattr(particulars, field)
        if value and field in UNIQUE and value != getattr(animal, field):
            holders = select(Label.name).filter_by(farm_id=books.farm.id, until=None).join(Animal)
            if holder := books.session.scalar(holders.where(getattr(Animal, field) == value).limit(1)):
                raise HerdmarkError(f"{value} is the {UNIQUE[field]} of {holder}")
        setattr(animal, field, value)

"""Questions about who is who, the answers, and taking them back."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, Field
from sqlalchemy import select

from herdmark.herd import galleries, log, roster
from herdmark.herd.farm import Books
from herdmark.names import Name
from herdmark.pipeline import answers, corrections
from herdmark.pipeline.questions import questions
from herdmark.stores.tables import Change, Track
from herdmark_services.api.desk import LARGEST_ID, Desk, Id, Manager, Viewer
from herdmark_services.api.paging import Page, Paged, View, each
from herdmark_services.common.messages import Time

router = APIRouter(tags=["naming"])
MOST_SIGHTINGS = 500
Number = Annotated[int, Field(ge=0, le=LARGEST_ID)]
Sightings = Annotated[list[Number], Field(min_length=1, max_length=MOST_SIGHTINGS)]


class Suggestion(BaseModel):
    animal_id: int
    animal: str
    confidence: float


class QuestionView(BaseModel):
    """Of a provisional animal, or of sightings that have no name and look alike."""

    animal_id: int | None
    animal: str | None
    sightings: list[int]
    frames: int
    likeliest: list[Suggestion]


class ChangeView(View):
    id: int
    kind: str
    origin: str
    summary: str
    at: datetime
    undone_at: datetime | None


class Naming(BaseModel):
    name: Name
    insist: bool = Field(False, description="Merge even two who were seen at the same time.")


class Confirmation(BaseModel):
    sightings: Sightings
    name: Name


class Denial(BaseModel):
    sightings: Sightings
    animal_id: Number


class Split(BaseModel):
    sightings: list[Number] = Field([], max_length=MOST_SIGHTINGS)
    since: Time | None = Field(None, description="With all of hers that began then or later.")


def _answered(desk: Desk, answer: Callable[[Books], Change]) -> ChangeView:
    with desk.changing() as (books, audit):
        change = answer(books)
        galleries.seal_all(books, f"change {change.id}")
        audit("Undone: " * bool(change.undone_at) + change.summary)
        return ChangeView.model_validate(change)


def _tracks(books: Books, numbers: list[int]) -> list[Track]:
    return [books.own(Track, number) for number in dict.fromkeys(numbers)]


@router.get("/questions")
def list_questions(desk: Viewer, cursor: Paged) -> Page[QuestionView]:
    """The most useful first. Each answer changes the order."""
    first = cursor.after or 0
    with desk.farm.reading() as books:
        asked, count = questions(books, first, cursor.limit)
        items = [
            QuestionView(
                animal_id=question.label.animal_id if question.label else None,
                animal=question.label.name if question.label else None,
                sightings=question.tracks[:MOST_SIGHTINGS],
                frames=question.sightings,
                likeliest=[
                    Suggestion(animal_id=label.animal_id, animal=label.name, confidence=round(chance, 3))
                    for label, chance in question.likeliest
                ],
            )
            for question in asked
        ]
    return Page(items=items, next=first + cursor.limit if first + cursor.limit < count else None)


@router.post("/animals/{animal_id}/name")
def name_animal(desk: Manager, animal_id: Id, naming: Naming) -> ChangeView:
    """If the name is another's, she is merged into that animal."""
    return _answered(
        desk, lambda books: answers.name(books, roster.label_of(books, animal_id), naming.name, naming.insist)
    )


@router.post("/animals/{animal_id}/split")
def split_animal(desk: Manager, animal_id: Id, split: Split) -> ChangeView:
    def answer(books: Books) -> Change:
        label, numbers = roster.label_of(books, animal_id), split.sightings
        if split.since:
            later = select(Track.id).where(
                Track.animal_id == animal_id, Track.first_seen >= split.since.timestamp()
            )
            numbers = [*numbers, *books.session.scalars(later)]
        return answers.split(books, label, _tracks(books, numbers))

    return _answered(desk, answer)


@router.post("/animals/{animal_id}/leave")
def record_leaving(desk: Manager, animal_id: Id) -> ChangeView:
    return _answered(desk, lambda books: roster.leave(books, roster.label_of(books, animal_id)))


@router.post("/confirmations")
def confirm(desk: Manager, given: Confirmation) -> ChangeView:
    return _answered(desk, lambda books: answers.confirm(books, _tracks(books, given.sightings), given.name))


@router.post("/denials")
def deny(desk: Manager, given: Denial) -> ChangeView:
    return _answered(
        desk,
        lambda books: answers.deny(
            books, _tracks(books, given.sightings), roster.label_of(books, given.animal_id)
        ),
    )


@router.get("/changes")
def list_changes(desk: Viewer, cursor: Paged) -> Page[ChangeView]:
    with desk.farm.reading() as books:
        return cursor.page(books.session, log.shown(books), each(ChangeView.model_validate))


@router.post("/changes/{change_id}/undo")
def undo(desk: Manager, change_id: Id) -> ChangeView:
    return _answered(desk, lambda books: corrections.undo(books, books.own(Change, change_id).id))

"""Today, naming, and each animal."""

from datetime import date
from typing import Annotated

from fastapi import Form, Request, Response

from herdmark.frames.files import natural_order
from herdmark.herd import budgets, log
from herdmark.herd.animals import last_track
from herdmark.names import clean_name
from herdmark.pipeline.answers import SeenTogetherError
from herdmark.pipeline.questions import any_provisional
from herdmark_services.api.console.rendering import Text, onward, page, pages
from herdmark_services.api.desk import Desk, Id, Manager, Viewer
from herdmark_services.api.paging import Cursor, Paged
from herdmark_services.api.rest import animals, cameras, days, farms, naming, sightings
from herdmark_services.api.rest.naming import Number

router = pages()
Chosen = Annotated[list[Number], Form(default_factory=list, alias="sightings")]


def numbers_in(desk: Desk) -> list[str]:
    with desk.farm.reading() as books:
        return sorted(
            (label.name for label in log.labels(books).values() if not label.provisional), key=natural_order
        )


@router.get("")
def today(request: Request, desk: Viewer) -> Response:
    with desk.farm.reading() as books:
        has_unnamed, reviewed_at, judged = any_provisional(books), books.row.reviewed_at, books.row.judged
    return page(
        request,
        "today",
        desk,
        summary=farms.get_farm(desk),
        alerts=days.list_alerts(desk, Cursor(limit=200)),
        cameras=cameras.list_cameras(desk, Cursor(limit=48)),
        has_unnamed=has_unnamed,
        reviewed_at=reviewed_at,
        judged=judged,
    )


@router.get("/name")
def name_the_herd(request: Request, desk: Viewer, cursor: Paged) -> Response:
    asked = naming.list_questions(desk, Cursor(cursor.after, 4))
    return page(request, "name", desk, questions=asked, numbers=numbers_in(desk))


@router.post("/name")
def answer(
    request: Request,
    desk: Manager,
    chosen: Chosen,
    name: Text,
    animal_id: Annotated[Number | None, Form()] = None,
    insist: Annotated[bool, Form()] = False,
    stay: Annotated[bool, Form()] = False,
) -> Response:
    """With `stay`, the next page is the animal's own."""
    if animal_id is None:
        change = naming.confirm(desk, naming.Confirmation(sightings=chosen, name=name))
    else:
        try:
            change = naming.name_animal(desk, animal_id, naming.Naming(name=name, insist=insist))
        except SeenTogetherError as error:
            return page(request, "insist", desk, detail=str(error), animal_id=animal_id, name=name, stay=stay)
    with desk.farm.reading() as books:
        label = log.label_named(books, clean_name(name, "an animal"))
        return onward(desk, f"/animals/{label.animal_id}" if stay and label else "/name", change.id)


@router.post("/deny")
def deny(
    desk: Manager, chosen: Chosen, other: Annotated[Number, Form()], stay: Annotated[bool, Form()] = False
) -> Response:
    change = naming.deny(desk, naming.Denial(sightings=chosen, animal_id=other))
    return onward(desk, f"/animals/{other}" if stay else "/name", change.id)


@router.post("/changes/{change_id}/undo")
def undo(desk: Manager, change_id: Id) -> Response:
    return onward(desk, "/log", naming.undo(desk, change_id).id)


@router.get("/animals")
def herd(request: Request, desk: Viewer, cursor: Paged, search: str = "", left: bool = False) -> Response:
    wanted = clean_name(search, "an animal") if search.strip() else None
    found = animals.list_animals(desk, Cursor(cursor.after, 100), wanted, left)
    if wanted and len(found.items) == 1:
        return onward(desk, f"/animals/{found.items[0].id}")
    return page(request, "animals", desk, animals=found, search=search, left=left)


@router.post("/animals")
def add_animal(desk: Manager, name: Text) -> Response:
    return onward(desk, f"/animals/{animals.add_animal(desk, animals.Arrival(name=name)).id}")


@router.get("/animals/{animal_id}")
def animal(request: Request, desk: Viewer, animal_id: Id, cursor: Paged) -> Response:
    her = animals.get_animal(desk, animal_id)
    with desk.farm.reading() as books:
        track = last_track(books, animal_id)
        last = track and sightings.shown(books, [track])[0]
        until = (
            her.last_seen.astimezone(books.zone).date() if her.last_seen and her.status == "left" else None
        )
    return page(
        request,
        "animal",
        desk,
        animal=her,
        last=last,
        days=days.animal_budgets(desk, animal_id, None, until),
        habit=days.animal_habit(desk, animal_id),
        references=animals.list_references(desk, animal_id, Cursor(limit=200)).items,
        sightings=sightings.list_sightings(desk, Cursor(cursor.after, 18), animal_id),
        numbers=numbers_in(desk),
    )


@router.post("/animals/{animal_id}")
def amend(
    desk: Manager,
    animal_id: Id,
    eid: Text = "",
    national_tag: Text = "",
    born: Text = "",
    pen: Text = "",
    away: Annotated[bool, Form()] = False,
) -> Response:
    given = {"eid": eid, "national_tag": national_tag, "born": born, "pen": pen}
    amendment = animals.Amendment.model_validate(
        {name: text.strip() or None for name, text in given.items()} | {"away": away}
    )
    animals.amend_animal(desk, animal_id, amendment)
    return onward(desk, f"/animals/{animal_id}")


@router.post("/animals/{animal_id}/split")
def split(
    desk: Manager,
    animal_id: Id,
    chosen: Chosen,
    since: Annotated[date | None, Form(ge=budgets.EARLIEST, le=budgets.LATEST)] = None,
) -> Response:
    with desk.farm.reading() as books:
        asked = naming.Split(sightings=chosen, since=since and budgets.midnight(books, since))
    return onward(desk, f"/animals/{animal_id}", naming.split_animal(desk, animal_id, asked).id)


@router.post("/animals/{animal_id}/leave")
def leave(desk: Manager, animal_id: Id) -> Response:
    return onward(desk, f"/animals/{animal_id}", naming.record_leaving(desk, animal_id).id)


@router.get("/sightings/{sighting_id}")
def sighting(request: Request, desk: Viewer, sighting_id: Id) -> Response:
    return page(
        request,
        "sighting",
        desk,
        sighting=sightings.get_sighting(desk, sighting_id),
        numbers=numbers_in(desk),
    )

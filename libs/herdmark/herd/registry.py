"""The models trained for a farm. Their weights, checkpoints and reports are among its objects."""

from typing import Any

from sqlalchemy import select

from herdmark.errors import HerdmarkError
from herdmark.herd.farm import Books, Farm
from herdmark.stores.tables import Model


def models(books: Books) -> list[Model]:
    return list(books.session.scalars(select(Model).filter_by(farm_id=books.farm.id).order_by(Model.number)))


def numbered(books: Books, number: int) -> Model:
    if model := next((model for model in models(books) if model.number == number), None):
        return model
    raise HerdmarkError(f"{books.farm.name}: there is no model {number}; see `herdmark model list`")


def begin(books: Books, run: str, recipe: dict[str, Any], data: str, trained_on: set[str]) -> Model:
    """The same recipe on the same data is the same run, which is carried on."""
    own = models(books)
    if model := next((model for model in own if model.run == run), None):
        return model
    for model in own:  # Its data has changed since, so it can never be finished.
        if model.checkpoint and (model.recipe, model.data) == (recipe, data):
            books.farm.objects.delete(model.checkpoint)
            model.checkpoint = None
    details = {"run": run, "recipe": recipe, "data": data, "trained_on": sorted(trained_on)}
    return books.add(Model(farm_id=books.farm.id, number=len(own) + 1, family=recipe["family"], **details))


def keep_checkpoint(farm: Farm, number: int, checkpoint: bytes | None) -> None:
    """In place of the one before."""
    key = farm.objects.put("checkpoints", checkpoint) if checkpoint else None
    with farm.writing() as books:
        model = numbered(books, number)
        earlier, model.checkpoint = model.checkpoint, key
    if earlier and earlier != key:
        farm.objects.delete(earlier)


def state_of(books: Books, model: Model) -> str:
    if model.weights is None:
        return "unfinished"
    if model.withdrawn:
        return "withdrawn"
    if model.weights == books.row.models.get(model.family):
        return "live"
    return {True: "passed", False: "refused", None: "unmeasured"}[model.passed]

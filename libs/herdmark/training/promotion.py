"""Making a model a farm's own, and going back."""

from datetime import datetime

from sqlalchemy import select

from herdmark.arrays import Array
from herdmark.errors import HerdmarkError
from herdmark.herd import galleries
from herdmark.herd.farm import Books, Farm
from herdmark.modalities import CLOSE_UPS, MODALITIES, Modality
from herdmark.pipeline import looks
from herdmark.pipeline.unlearning import unlearn
from herdmark.stores.codecs import pack_array, unpack_cutout
from herdmark.stores.tables import Reference, Stream, Track
from herdmark.weights.networks import network_of

AT_ONCE = 64
PROMOTED, ROLLED_BACK = "model promoted", "model rolled back"


def promote(farm: Farm, family: str, key: str, live: str | None) -> None:
    """In place of `live`, which it was measured against, and of no other."""
    with farm.reading() as books:
        earlier = [*books.row.earlier_models.get(family, []), live]
    _switch(farm, family, live, key, earlier, PROMOTED)


def roll_back(farm: Farm, family: str) -> None:
    with farm.reading() as books:
        earlier, live = list(books.row.earlier_models.get(family, [])), books.row.models.get(family)
    if not earlier:
        raise HerdmarkError(f"{farm.name}: there is no earlier {family} model to go back to")
    _switch(farm, family, live, earlier[-1], earlier[:-1], ROLLED_BACK)


def give_up(farm: Farm, keys: set[str]) -> None:
    """Coat models that it may not keep. They did no wrong, so what they taught the gallery stays."""
    with farm.writing() as books:
        earlier, live = (
            [key for key in books.row.earlier_models.get("coat", []) if key not in keys],
            books.model,
        )
        books.row.earlier_models = books.row.earlier_models | {"coat": earlier}
    if live in keys:
        _switch(farm, "coat", live, earlier[-1], earlier[:-1], "shared model withdrawn")


def _switch(
    farm: Farm, family: str, live: str | None, key: str | None, earlier: list[str | None], reason: str
) -> None:
    """The farm goes on working while its references are embedded. Only those added meanwhile hold it up."""
    embeddings: dict[str, Array] = {}
    modality = next((modality for modality in MODALITIES if modality == family), None)
    if modality and key:
        with farm.reading() as books:
            cutouts = {row.cutout for row in _references(books, modality)}
        embeddings = _embedded(farm, key, cutouts)
    with farm.writing() as books:
        row = books.row
        if row.models.get(family) != live:
            raise HerdmarkError(
                f"{farm.name}: its {family} model was changed meanwhile; see `herdmark model list`"
            )
        row.models = {name: model for name, model in (row.models | {family: key}).items() if model}
        row.earlier_models = row.earlier_models | {family: earlier}
        if modality:
            _renew_references(books, modality, embeddings)
            _close_tracks(books, modality)
            if reason == ROLLED_BACK and modality not in CLOSE_UPS:
                unlearn(books, modality, str(live), _promoted_at(books, modality, str(live)), embeddings)
            galleries.new_version(books, reason, modality)


def _promoted_at(books: Books, modality: Modality, model: str) -> datetime:
    promotions = (
        version for version in reversed(galleries.versions(books, modality)) if version.reason == PROMOTED
    )
    return next(
        v.created_at for v in promotions if books.farm.manifest(v.modality, v.manifest).model == model
    )


def _renew_references(books: Books, modality: Modality, embeddings: dict[str, Array]) -> None:
    references, model = _references(books, modality), books.model_for(modality)
    embeddings |= _embedded(books.farm, model, {row.cutout for row in references} - embeddings.keys())
    for row in references:
        row.model, row.tail = model, pack_array(embeddings[row.cutout][0])
    books.gallery_changed()


def _close_tracks(books: Books, modality: Modality) -> None:
    """They keep their names. Their looks are the other model's, so new tracks take over."""
    following = (
        select(Track)
        .join(Stream)
        .where(Stream.farm_id == books.farm.id, Track.open, Track.modality == modality)
    )
    for track in books.session.scalars(following).all():
        looks.close(track)


def _references(books: Books, modality: Modality) -> list[Reference]:
    """With those set aside, which may yet be brought back."""
    usable = Reference.active | Reference.tail.is_not(None)
    own = select(Reference).filter_by(farm_id=books.farm.id, modality=modality)
    return list(books.session.scalars(own.where(usable)))


def _embedded(farm: Farm, model: str, cutouts: set[str]) -> dict[str, Array]:
    if not cutouts:
        return {}
    network, keys, embeddings = network_of(farm.objects.get(model)), sorted(cutouts), dict[str, Array]()
    for first in range(0, len(keys), AT_ONCE):
        some = keys[first : first + AT_ONCE]
        rows = network.embed([unpack_cutout(farm.objects.get(key)) for key in some])
        embeddings |= dict(zip(some, rows, strict=True))
    return embeddings

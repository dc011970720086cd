"""From a folder's photographs to an enrolment, with all that the person should be told."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from herdmark.herd import galleries, log
from herdmark.herd.farm import Farm, ModelChangedError
from herdmark.pipeline.enrolment import Enrolment, Offer, enrol
from herdmark.pipeline.lookup import Lookup
from herdmark.pipeline.subject import CROWDED, Reader, Subject
from herdmark.stores.codecs import pack_cutout, unpack_cutout

COMPARED = 2  # of a new animal's pictures, with the herd


def take_in(
    farm: Farm, reader: Reader, pictures: Iterable[tuple[str, Path]], left_out: Callable[[Path, str], None]
) -> Enrolment | None:
    """None if every picture is left out."""
    offers, modality = list[Offer](), reader.modality
    for animal, path in pictures:
        subject = reader.subject(path)
        if not subject:
            left_out(path, subject.reason + "; crop it to one" * (subject.reason == CROWDED))
        elif subject.fault:
            left_out(path, subject.fault)
        else:
            for each in subject.frames:
                key = farm.objects.put("cutouts", pack_cutout(each.cutout))
                offers.append(Offer(path, animal, key, each.embedding, each.view))
    if not offers:
        return None
    with farm.writing() as books:
        if (model := books.model_for(modality)) != reader.model:  # Another was promoted meanwhile.
            from herdmark.weights.networks import network_of

            embed = network_of(farm.objects.get(model)).embed
            offers = [
                replace(o, embedding=embed([unpack_cutout(farm.objects.get(o.cutout))])[0]) for o in offers
            ]
        labels = log.labels(books)
        known = {labels[animal].name for animal in galleries.live(books, modality).herd}
        enrolment = enrol(books, offers, modality)
    with suppress(ModelChangedError):
        doubles = _doubles(farm, Lookup(farm, modality, model), [o for o in offers if o.animal not in known])
        enrolment.doubles = {name: other for name, other in doubles.items() if other not in enrolment.likely}
    return enrolment


def _doubles(farm: Farm, lookup: Lookup, offers: list[Offer]) -> dict[str, str]:
    newcomers: dict[str, list[Offer]] = {}
    for offer in offers:
        newcomers.setdefault(offer.animal, []).append(offer)
    doubles: dict[str, str] = {}
    for name, own in newcomers.items():
        subjects = (
            Subject(unpack_cutout(farm.objects.get(o.cutout)), o.view, o.embedding) for o in own[:COMPARED]
        )
        if (other := lookup.double_of(name, subjects)) and doubles.get(other) != name:
            doubles[name] = other
    return doubles

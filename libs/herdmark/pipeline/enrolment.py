"""Photographs of named animals, into the gallery."""

from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import select

from herdmark.arrays import Array
from herdmark.errors import HerdmarkError
from herdmark.gallery.calibration import NAMING_CONFIDENCE
from herdmark.herd import animals, galleries, log, references
from herdmark.herd.farm import Books
from herdmark.modalities import CLOSE_UPS, Modality
from herdmark.pipeline import corrections, naming
from herdmark.stores.codecs import pack_array
from herdmark.stores.tables import Change, Label, Reference
from herdmark.vision.view import View


@dataclass(frozen=True)
class Offer:
    """One photograph, ready to become a reference."""

    path: Path
    animal: str
    cutout: str  # its key among the farm's objects
    embedding: Array
    view: View


@dataclass
class Enrolment:
    added: int = 0
    version: int | None = None
    moved: list[Path] = field(default_factory=list)  # were another animal's until now
    plain: list[str] = field(default_factory=list)  # animals with too little pattern to be named
    merged: dict[str, str] = field(default_factory=dict)  # provisional name → the number she proved to have
    likely: dict[str, str] = field(default_factory=dict)  # the same, where it is not sure enough to merge
    doubles: dict[str, str] = field(default_factory=dict)  # a newcomer → the animal that she probably is

    @property
    def notes(self) -> list[str]:
        """For the person who gave the photographs."""
        return [
            *(f"{path}: was enrolled as another animal, and has been moved." for path in self.moved),
            *(
                f"{name}: her coat shows too little pattern in these pictures for her to be named."
                for name in self.plain
            ),
            *(f"{old} proved to be {name}, and was merged into her." for old, name in self.merged.items()),
            *(
                f"{old} looks like {name}. If she is, merge them by naming her so."
                for old, name in self.likely.items()
            ),
            *(
                f"Warning: {name} looks like {other}, who is already enrolled. If they are one animal, "
                "neither number will be given until you merge them, by giving one the other's number."
                for name, other in self.doubles.items()
            ),
        ]


def enrol(books: Books, offers: list[Offer], modality: Modality = "coat") -> Enrolment:
    """Changes nothing if the gallery holds it all already."""
    result, offers = Enrolment(), _distinct(offers)
    with books.session.begin_nested() as attempt:
        before = _holdings(books, modality)
        names = list(dict.fromkeys(offer.animal for offer in offers))
        change = log.begin(
            books, "enrol", "person", f"{len(offers)} pictures of {len(names)} animals enrolled"
        )
        herd = {name: log.label_named(books, name) or animals.arrive(books, change, name) for name in names}
        mistaken = _store(books, change, offers, herd, result, modality)
        result.added = len(_holdings(books, modality) - before)
        if not result.added:
            attempt.rollback()
            return result
    if modality not in CLOSE_UPS:
        _reconsider(books, offers, herd, mistaken, result, modality)
    result.version = galleries.new_version(books, "enrolment", modality).number
    return result


def _reconsider(
    books: Books,
    offers: list[Offer],
    herd: dict[str, Label],
    mistaken: set[int],
    result: Enrolment,
    modality: Modality,
) -> None:
    """What the cameras had concluded, in the light of these pictures."""
    if mistaken:
        corrections.doubt(books, mistaken)
    patterned: dict[str, list[Offer]] = {}
    for offer in offers:
        if books.calibration_for(modality).has_pattern(offer.embedding):
            patterned.setdefault(offer.animal, []).append(offer)
    result.plain = [name for name in herd if name not in patterned]
    labels = log.labels(books)
    if any(label.provisional for label in labels.values()):
        for name, label in herd.items():
            if name in patterned and not label.provisional:
                _claim_provisional(books, label, patterned[name], labels, result, modality)


def _distinct(offers: list[Offer]) -> list[Offer]:
    firsts: dict[str, Offer] = {}
    for offer in offers:
        first = firsts.setdefault(offer.cutout, offer)
        if first.animal != offer.animal:
            raise HerdmarkError(f"{offer.path}: the same picture is also {first.path}; it cannot be of both")
    return list(firsts.values())


def _holdings(books: Books, modality: Modality) -> set[tuple[int, int | None]]:
    return {(row.id, row.animal_id) for row in galleries.active_references(books, modality=modality)}


def _store(
    books: Books,
    change: Change,
    offers: list[Offer],
    herd: dict[str, Label],
    result: Enrolment,
    modality: Modality,
) -> set[int]:
    """Returns the animals from whom a picture was taken away."""
    mistaken = set()
    for offer in offers:
        animal = herd[offer.animal].animal_id
        same = select(Reference).filter_by(farm_id=books.farm.id, modality=modality, cutout=offer.cutout)
        row = books.session.scalar(same) or references.new_reference(
            books, offer.cutout, offer.embedding, offer.view, "person", modality=modality
        )
        if row.animal_id and row.animal_id != animal:
            mistaken.add(row.animal_id)
            result.moved.append(offer.path)
        if row.animal_id != animal:
            log.assign(books, change, row, animal)
        row.active, row.model, row.tail = True, books.model_for(modality), pack_array(offer.embedding[0])
    for label in herd.values():
        references.trim(books, label.animal_id)
        animals.recall(books, label.animal_id)
    return mistaken


def _claim_provisional(
    books: Books,
    label: Label,
    photographs: list[Offer],
    labels: dict[int, Label],
    result: Enrolment,
    modality: Modality,
) -> None:
    """The farm may know her already from video. As two animals, neither would be surely anybody."""
    gallery = galleries.live(books, modality)
    evidence = naming.pooled([gallery.evidence(offer.embedding, offer.view) for offer in photographs])
    chances = naming.confidences_without(evidence, gallery.herd == label.animal_id)
    double = labels[gallery.herd[chances.argmax()]]
    if chances.max() < NAMING_CONFIDENCE or not animals.may_be_one(books, label, double):
        return
    if chances.max() >= naming.MERGING_CONFIDENCE:
        animals.merge(books, double, label, "machine")
        result.merged[double.name] = label.name
    else:
        result.likely[double.name] = label.name

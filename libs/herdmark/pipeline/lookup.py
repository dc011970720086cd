"""Who is in this photograph? Is it she? Is this new animal one that we know?"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel
from scipy.special import expit, logsumexp

from herdmark.arrays import Array
from herdmark.closeup.prints import Print
from herdmark.errors import HerdmarkError
from herdmark.frames.files import printable
from herdmark.gallery.calibration import NAMING_CONFIDENCE, confidences, strangers_beside
from herdmark.gallery.proof import with_prints
from herdmark.herd import animals, galleries, log
from herdmark.herd.farm import Farm
from herdmark.modalities import Modality
from herdmark.pipeline.subject import Reader, Subject
from herdmark.stores.codecs import unpack_cutout
from herdmark.stores.tables import Animal, Reference

CANDIDATES = 5
YES, NO = 0.99, 0.1  # A wrong yes is as bad as a wrong name.
LIKELY = 0.5


class Candidate(BaseModel):
    animal: str
    confidence: float


class Match(BaseModel):
    file: str
    animal: str | None = None
    confidence: float = 0.0  # in the best candidate
    candidates: list[Candidate] = []
    reason: str | None = None  # why there is no name


class Verification(BaseModel):
    file: str
    animal: str
    verdict: Literal["yes", "no", "unsure"] = "unsure"
    confidence: float = 0.5  # that it is she, from even odds
    reason: str | None = None  # why it is unsure


class Lookup:
    """One of a farm's galleries, as it was when this was made."""

    def __init__(self, farm: Farm, modality: Modality, model: str) -> None:
        with farm.reading() as books:
            books.require_model(model, modality)
            self._gallery, labels = galleries.live(books, modality), log.labels(books)
        self._farm, self._modality = farm, modality
        self._names = np.array([labels[animal].name for animal in self._gallery.herd], object)
        self._print_of = lru_cache(1024)(self._stored_print)

    def match(self, path: Path, reader: Reader) -> Match:
        match = Match(file=printable(path))
        if not (subject := reader.subject(path)):
            match.reason = subject.reason
        elif not len(self._names):
            match.reason = "the gallery is empty"
        else:
            chances = confidences(evidence := self._evidence(subject))
            best = np.argsort(-evidence)[:CANDIDATES]
            match.candidates = [
                Candidate(animal=self._names[i], confidence=round(chances[i], 4)) for i in best
            ]
            match.confidence, match.reason = match.candidates[0].confidence, self._fault(subject)
            if not match.reason and match.confidence < NAMING_CONFIDENCE:
                match.reason = "no animal is a close enough match"
            match.animal = None if match.reason else match.candidates[0].animal
        return match

    def verify(self, name: str, path: Path, reader: Reader) -> Verification:
        """Her, against any other animal of the herd or a stranger."""
        with self._farm.reading() as books:
            name = (label := animals.called(books, name)).name
            if books.own(Animal, label.animal_id).away:
                raise HerdmarkError(f"{name}: she is away, and is not matched until she returns")
        if not (hers := self._names == name).any():
            raise HerdmarkError(f"{name}: her {self._modality} is not enrolled; see `herdmark enroll`")
        result = Verification(file=printable(path), animal=name)
        subject = reader.subject(path)
        result.reason = self._fault(subject) if subject else subject.reason
        if subject and not result.reason:
            evidence, strangers = self._evidence(subject, name, favour=10), strangers_beside(len(hers))
            others = logsumexp([*evidence[~hers], np.log(strangers)]) - np.log(len(hers) - 1 + strangers)
            result.confidence = round(expit(evidence[hers][0] - others), 4)
            is_outdone = evidence.max() > evidence[hers][0]
            if result.confidence >= YES and not is_outdone:
                result.verdict = "yes"
            elif result.confidence <= NO:
                result.verdict = "no"
            else:
                result.reason = (
                    "another animal is a closer match" if is_outdone else "the likeness proves too little"
                )
        return result

    def double_of(self, name: str, subjects: Iterable[Subject]) -> str | None:
        """The other animal that these pictures of her probably show."""
        others = self._names != name
        evidence = [self._evidence(s, name, favour=-np.inf)[others] for s in subjects if not self._fault(s)]
        if not evidence or not others.any():
            return None
        chances = confidences((np.mean(evidence, 0) + np.max(evidence, 0)) / 2)
        return str(self._names[others][chances.argmax()]) if chances.max() >= LIKELY else None

    def _evidence(self, subject: Subject, name: str | None = None, favour: float = 0) -> Array:
        gallery = self._gallery
        evidence: Array = np.mean([gallery.evidence(each.embedding, each.view) for each in subject.frames], 0)
        if self._modality != "muzzle":
            return evidence
        favours = np.where(np.isin(gallery.animals, gallery.herd[self._names == name]), favour, 0)
        asked = Print.of(subject.cutout.picture)
        return with_prints(gallery, evidence, subject.embedding, asked, self._print_of, favours)

    def _fault(self, subject: Subject) -> str | None:
        has_pattern = self._gallery.calibration.has_pattern(subject.embedding)
        return subject.fault if has_pattern else "the coat shows too little pattern"

    def _stored_print(self, reference: int) -> Print:
        with self._farm.reading() as books:
            key = books.session.get_one(Reference, reference).cutout
        return Print.of(unpack_cutout(self._farm.objects.get(key)).picture)


def look_up(farm: Farm, reader: Reader, paths: Iterable[Path]) -> Iterator[Match]:
    lookup = Lookup(farm, reader.modality, reader.model)
    return (lookup.match(path, reader) for path in paths)

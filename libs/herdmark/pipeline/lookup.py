"""Who is in this photograph?"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from herdmark.frames.files import printable
from herdmark.gallery.calibration import NAMING_CONFIDENCE, confidences
from herdmark.herd import galleries, log
from herdmark.herd.farm import Farm
from herdmark.pipeline.photographs import Photographs

CANDIDATES = 5


class Candidate(BaseModel):
    animal: str
    confidence: float


class Match(BaseModel):
    file: str
    animal: str | None = None
    confidence: float = 0.0  # in the best candidate
    candidates: list[Candidate] = []
    reason: str | None = None  # why there is no name


def look_up(farm: Farm, photographs: Photographs, paths: Iterable[Path]) -> Iterator[Match]:
    with farm.reading() as books:
        books.require_model(photographs.model)
        gallery = galleries.live(books)
        labels = log.labels(books)
        names = [labels[animal].name for animal in gallery.herd]
    for path in paths:
        match = Match(file=printable(path))
        if not names:
            match.reason = "the gallery is empty"
        elif subject := photographs.subject(path):
            evidence = gallery.evidence(subject.embedding, subject.view)
            chances = confidences(evidence)
            best = np.argsort(-evidence)[:CANDIDATES]
            match.candidates = [Candidate(animal=names[i], confidence=round(chances[i], 4)) for i in best]
            match.confidence = match.candidates[0].confidence
            if not gallery.calibration.has_pattern(subject.embedding):
                match.reason = "the coat shows too little pattern"
            elif match.confidence < NAMING_CONFIDENCE:
                match.reason = "no animal is a close enough match"
            else:
                match.animal = match.candidates[0].animal
        else:
            match.reason = "the picture shows several animals"
        yield match

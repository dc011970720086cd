"""How a gallery of backs does on passes of its pigs, and of strangers."""

import numpy as np
from pydantic import BaseModel

from herdmark.arrays import Array
from herdmark.gallery.calibration import NAMING_CONFIDENCE, confidences
from herdmark.gallery.matching import Gallery
from herdmark.vision.view import View

STRANGER = -1


class Row(BaseModel):
    """Shares from 0 to 1. The last two are of methods that can say "unknown", where there are strangers."""

    data: str
    method: str
    protocol: str
    accuracy: float
    named: float | None = None  # correctly, at the default threshold
    strangers_named: float | None = None


def guess(gallery: Gallery, embeddings: Array) -> tuple[int, bool]:
    """The animal that these frames vote for, and whether they are sure."""
    chances = confidences(np.mean([gallery.evidence(embedding, View()) for embedding in embeddings], 0))
    return int(gallery.herd[chances.argmax()]), bool(chances.max() >= NAMING_CONFIDENCE)


def scored(data: str, protocol: str, truth: list[int], guesses: list[tuple[int, bool]]) -> Row:
    (animals, sure), known = np.array(guesses).T, np.not_equal(truth, STRANGER)
    right = (animals == truth)[known]
    row = Row(data=data, method="default", protocol=protocol, accuracy=round(right.mean(), 4))
    if not known.all():
        row.named, row.strangers_named = round((right * sure[known]).mean(), 4), round(sure[~known].mean(), 4)
    return row

"""Evaluating by the very path that `enroll` and `match` take."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from herdmark.errors import HerdmarkError
from herdmark.evaluation.dataset import Item
from herdmark.evaluation.metrics import Embedded, Evaluation, evaluate
from herdmark.pipeline.photographs import Photographs
from herdmark.vision.teacher import Teacher
from herdmark.weights import Family, calibration_of


def evaluate_pictures(
    items: Iterable[Item], teacher: Teacher, weights: Callable[[Family], bytes]
) -> tuple[Evaluation, list[Path]]:
    """Also returns the pictures that were left out because they show several animals."""
    photographs = Photographs(teacher, weights)
    seen, crowded = [], []
    for item in items:
        if subject := photographs.subject(item.path):
            seen.append((item, subject.embedding, subject.view))
        else:
            crowded.append(item.path)

    def embedded(is_reference: bool) -> Embedded:
        rows = [
            (item.animal, embedding, view)
            for item, embedding, view in seen
            if item.is_reference == is_reference
        ]
        return Embedded(np.array([r[0] for r in rows]), np.array([r[1] for r in rows]), [r[2] for r in rows])

    references, queries = embedded(True), embedded(False)
    if len(set(references.animals) & set(queries.animals)) < 2:
        raise HerdmarkError(
            f"{crowded[0]}: too many pictures show several animals, as this does; crop each to one"
        )
    return evaluate(references, queries, calibration_of(weights("coat"))), crowded

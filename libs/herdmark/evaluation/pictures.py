"""Evaluating by the very path that `enroll` and `match` take."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from herdmark.errors import HerdmarkError
from herdmark.evaluation.dataset import Item
from herdmark.evaluation.metrics import Embedded
from herdmark.pipeline.photographs import Photographs
from herdmark.stores.codecs import pack_jpeg


def embed_pictures(items: Iterable[Item], photographs: Photographs) -> tuple[Embedded, Embedded, list[Path]]:
    """The references, the queries, and the pictures that were left out because they show several animals."""
    seen, crowded = [], []
    for item in items:
        if subject := photographs.subject(item.path):
            seen.append((item, subject.embedding, subject.view, pack_jpeg(subject.cutout.spotlit(200))))
        else:
            crowded.append(item.path)

    def embedded(is_reference: bool) -> Embedded:
        rows = [row for row in seen if row[0].is_reference == is_reference]
        animals, embeddings = np.array([row[0].animal for row in rows]), np.array([row[1] for row in rows])
        return Embedded(animals, embeddings, [row[2] for row in rows], [row[3] for row in rows])

    references, queries = embedded(True), embedded(False)
    if len(set(references.animals) & set(queries.animals)) < 2:
        raise HerdmarkError(
            f"{crowded[0]}: too many pictures show several animals, as this does; crop each to one"
        )
    return references, queries, crowded

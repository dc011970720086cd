"""An evaluation's report."""

import numpy as np
from sklearn.manifold import TSNE

from herdmark.evaluation.metrics import Embedded, Evaluation
from herdmark.report.pages import page

MAX_POINTS = 2000


def evaluation_page(title: str, evaluation: Evaluation, references: Embedded, queries: Embedded) -> str:
    return page(
        "evaluation.html",
        title=title,
        evaluation=evaluation,
        references=references,
        queries=queries,
        points=_mapped(queries),
    )


def _mapped(queries: Embedded) -> list[tuple[str, float, float]]:
    """t-SNE of the cosines that matching uses, whichever way round each animal is. From 0 to 100."""
    step = 1 + len(queries.animals) // MAX_POINTS
    animals, embeddings = queries.animals[::step], queries.embeddings[::step, :, :-1]
    alike = (embeddings @ embeddings[:, 0].T).max(1)
    perplexity = min(30, (len(animals) - 1) / 3)
    places = TSNE(metric="precomputed", init="random", perplexity=perplexity, random_state=0).fit_transform(
        (1 - np.maximum(alike, alike.T)).clip(0)
    )
    places = 100 * (places - places.min(0)) / np.ptp(places, axis=0).clip(1e-9)
    return [
        (str(animal), round(x, 1), round(y, 1))
        for animal, (x, y) in zip(animals, places.tolist(), strict=True)
    ]

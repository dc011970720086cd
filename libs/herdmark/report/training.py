"""A training run's report."""

import numpy as np

from herdmark.report.pages import page
from herdmark.stores.tables import Model

POINTS = 200


def training_page(farm: str, model: Model) -> str:
    losses = np.array((model.curve or {})["loss"])
    means = np.array([part.mean() for part in np.array_split(losses, min(POINTS, len(losses)))])
    top = max(float(means.max()), 1e-9)
    curve = np.column_stack([np.linspace(0, 100, len(means)), 100 * (1 - means / top)]).round(2)
    return page("training.html", farm=farm, model=model, curve=curve.tolist(), top=top, steps=len(losses))

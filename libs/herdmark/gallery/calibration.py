"""From scores to probabilities that hold for a herd of any size."""

from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict
from scipy.optimize import minimize
from scipy.special import logsumexp

from herdmark.arrays import Array
from herdmark.gallery.similarity import plainness

NAMING_CONFIDENCE = 0.9
# Before we look, an animal is a stranger with odds of one to two; and the smaller the gallery, the likelier
# it is that most of the herd is still missing from it.
STRANGERS_PER_ANIMAL = 0.5
STRANGERS_AT_LEAST = 4


class Calibration(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    slope: float
    offset: float
    too_plain: float  # A coat with this plainness has too little pattern to be named.

    def evidence(self, scores: Array) -> Array:
        """The log-likelihood ratio of "this animal" to "some other"."""
        ratio: Array = self.slope * scores + self.offset
        return ratio

    def has_pattern(self, embedding: Array) -> bool:
        return bool(plainness(embedding) < self.too_plain)

    @classmethod
    def fitted(cls, scores: Array, truth: Array, too_plain: float) -> Self:
        """`scores` is queries × animals, and `truth` marks each query's own animal, if she is there."""

        def surprise(parameters: Array) -> float:
            chances = confidences(parameters[0] * scores + parameters[1])
            right = np.where(truth.any(1), (chances * truth).sum(1), 1 - chances.sum(1))
            return float(-np.log(right.clip(1e-12)).mean())

        slope, offset = minimize(surprise, [15.0, -5.0], method="Nelder-Mead").x
        return cls(slope=round(slope, 2), offset=round(offset, 2), too_plain=too_plain)


def strangers_beside(herd: int) -> float:
    return STRANGERS_AT_LEAST + STRANGERS_PER_ANIMAL * herd


def confidences(evidence: Array) -> Array:
    """Bayes' rule over the last axis, which has every animal. What is missing from 1 is "a stranger"."""
    strangers = np.log(strangers_beside(evidence.shape[-1]))
    everyone = np.concatenate([evidence, np.full((*evidence.shape[:-1], 1), strangers)], -1)
    chances: Array = np.exp(evidence - logsumexp(everyone, axis=-1, keepdims=True))
    return chances

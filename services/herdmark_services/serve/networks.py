"""Each stage's model, as a function from a batch of inputs to as many outputs."""

from collections.abc import Callable
from typing import Any

from herdmark.weights import Card
from herdmark.weights.networks import network_of

Model = Callable[[Any], Any]


def teacher() -> Model:
    from herdmark.weights.teacher import default_teacher  # Its libraries take seconds to load.

    return default_teacher().find_in_each


def from_weights(weights: bytes) -> Model:
    method = {"coat": "embed", "posture": "read", "face": "embed_pictures", "muzzle": "embed_pictures"}.get(
        Card.of(weights).family, "find_in_each"
    )
    model: Model = getattr(network_of(weights), method)
    return model

"""Each stage's model, as a function from a batch of inputs to as many outputs."""

from collections.abc import Callable
from typing import Any

from herdmark.pipeline.backs import detected
from herdmark.weights import Card
from herdmark.weights.networks import served

Model = Callable[[Any], Any]


def teacher() -> Model:
    from herdmark.weights.teacher import default_teacher  # Its libraries take seconds to load.

    return default_teacher().find_in_each


def from_weights(weights: bytes) -> Model:
    family, network = Card.of(weights).family, served(weights)
    if family == "dorsal":
        return lambda depths: [detected(depth, network.embed) for depth in depths]
    method = {"coat": "embed", "posture": "read", "face": "embed_pictures", "muzzle": "embed_pictures"}.get(
        family, "find_in_each"
    )
    model: Model = getattr(network, method)
    return model

"""Each stage's model, as a function from a batch of inputs to as many outputs."""

from collections.abc import Callable
from typing import Any

from herdmark.coat.network import CoatNetwork
from herdmark.vision.backbone import best_device
from herdmark.vision.posture import PostureNetwork
from herdmark.vision.sketch import SketchNetwork
from herdmark.weights import Card
from herdmark.weights.networks import loaded


def teacher() -> Callable[[Any], Any]:
    from herdmark.vision.teacher import Teacher  # Its libraries take seconds to load.

    return Teacher().find_in_each


def from_weights(weights: bytes) -> Callable[[Any], Any]:
    match family := Card.of(weights).family:
        case "sketch":
            return loaded(SketchNetwork(), weights).to(best_device()).find_in_each
        case "posture":
            return loaded(PostureNetwork(), weights).to(best_device()).read
        case "coat":
            return loaded(CoatNetwork(), weights).to(best_device()).embed
    raise ValueError(f"no stage serves {family} models")

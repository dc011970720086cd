"""Weight files that describe themselves, and the defaults that herdmark ships."""

import json
from importlib import resources
from typing import Any, Literal, Self

from pydantic import BaseModel, ValidationError

from herdmark.errors import HerdmarkError
from herdmark.gallery.calibration import Calibration

Family = Literal[
    "coat", "posture", "outline", "student", "segment", "pose", "face", "muzzle", "finder", "dorsal"
]
Design = Literal["compact", "paper", "mhaff", "points"]  # The last two are papers' networks, made small.
FARM_FAMILIES: tuple[Family, ...] = ("coat", "posture", "outline")  # that every farm starts with


class Card(BaseModel):
    """Kept as JSON in the metadata of the safetensors file."""

    format: Literal[1] = 1
    family: Family
    network: Design | Literal["resnet"] = "compact"  # The last is the CUMDA paper's.
    input_size: tuple[int, int]
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    backbone: str
    training_data: str
    licence: str
    recipe: dict[str, Any]
    calibration: Calibration | None = None

    @classmethod
    def of(cls, weights: bytes) -> Self:
        # The safetensors library reads metadata only from a path, and weights come from the object store.
        header = json.loads(weights[8 : 8 + int.from_bytes(weights[:8], "little")])
        try:
            return cls.model_validate_json(header["__metadata__"]["card"])
        except ValidationError:
            raise HerdmarkError(
                "the farm's models were written by a newer herdmark; upgrade to use them"
            ) from None


def default_weights(family: Family) -> bytes:
    return (resources.files(__name__) / f"{family}.safetensors").read_bytes()


def calibration_of(weights: bytes) -> Calibration:
    calibration = Card.of(weights).calibration
    assert calibration, "every embedding model is calibrated"
    return calibration

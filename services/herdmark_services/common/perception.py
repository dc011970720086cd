"""What is asked of the served models, and their answer, as MessagePack."""

from http import HTTPStatus
from typing import Any, NamedTuple

import msgpack
import numpy as np
from pydantic import BaseModel

from herdmark.arrays import Array
from herdmark.vision.cutout import Cutout
from herdmark.vision.detections import Detections, Followed
from herdmark.vision.tracking import Expected
from herdmark.vision.view import Posture

TEACHER, FINDER = "teacher", "finder"  # the ids of the models that are no farm's own
BAD_PICTURE = HTTPStatus.UNPROCESSABLE_ENTITY
MODEL_FAILED = HTTPStatus.FAILED_DEPENDENCY  # Not 500, which Ray answers when a replica dies.


class Question(BaseModel):
    """A model's id is the hash of its weights, so farms with the same weights ask for the same model."""

    prefix: str  # of a farm that has the weights
    segment: str
    posture: str
    pose: str | None
    embed: str
    jpeg: bytes
    width: int  # that boxes are scaled to


class Glance(BaseModel):
    """For a camera's student."""

    prefix: str
    student: str
    embed: str
    jpeg: bytes
    width: int
    expected: list[Expected]


class Job(NamedTuple):
    """A question's part for one stage."""

    prefix: str
    model: str
    input: Any


def pack_answer(detections: Detections, seconds: dict[str, float]) -> bytes:
    return pack(vars(detections) | {"seconds": seconds})


def unpack_answer(data: bytes) -> tuple[Detections, dict[str, float]]:
    """The detections, and the time that each stage took."""
    answer = unpack(data)
    answer["cutouts"] = [Cutout(**cutout) for cutout in answer["cutouts"]]
    answer["postures"] = [Posture(**posture) for posture in answer["postures"]]
    answer["followed"] = tuple(
        Followed(**each | {"posture": Posture(**each["posture"])}) for each in answer["followed"]
    )
    seconds = answer.pop("seconds")
    return Detections(**answer), seconds


def pack(value: object) -> bytes:
    return bytes(msgpack.packb(value, default=_plain))


def unpack(data: bytes) -> Any:
    return msgpack.unpackb(data, ext_hook=_array)


def _plain(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return vars(value)
    return msgpack.ExtType(0, msgpack.packb((value.dtype.str, value.shape, value.tobytes())))


def _array(_: int, data: bytes) -> Array:
    kind, shape, values = msgpack.unpackb(data)
    return np.frombuffer(bytearray(values), kind).reshape(shape)

"""A gallery version as it is stored: a manifest, and chunks of embeddings that versions share."""

from typing import Literal, Self

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, ConfigDict, ValidationError

from herdmark.arrays import Array
from herdmark.errors import HerdmarkError
from herdmark.gallery.calibration import Calibration
from herdmark.stores.objects import Objects
from herdmark.stores.shelf import Shelf


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: Literal[1] = 1
    model: str
    calibration: Calibration
    chunks: dict[str, list[int]]  # the key of each chunk → the references that this version takes from it

    @property
    def references(self) -> set[int]:
        return {reference for references in self.chunks.values() for reference in references}

    def save(self, objects: Objects) -> str:
        return objects.put("manifests", self.model_dump_json().encode())

    @classmethod
    def load(cls, shelf: Shelf, key: str) -> Self:
        try:
            return cls.model_validate_json(shelf.get(key))
        except ValidationError:
            raise HerdmarkError(
                f"{key}: this gallery was written by a newer herdmark; upgrade to open it"
            ) from None


def save_chunk(objects: Objects, embeddings: dict[int, Array]) -> str:
    tensors = {"references": np.array(list(embeddings)), "embeddings": np.stack(list(embeddings.values()))}
    return objects.put("chunks", safetensors.numpy.save(tensors))


def load_chunk(shelf: Shelf, key: str) -> dict[int, Array]:
    tensors = safetensors.numpy.load(shelf.get(key))
    return dict(zip(tensors["references"].tolist(), tensors["embeddings"], strict=True))

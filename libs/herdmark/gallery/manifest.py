"""A gallery version as it is stored: a manifest, and chunks of embeddings that versions share."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, Self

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


class Chunk(NamedTuple):
    references: Array
    embeddings: Array

    @classmethod
    def joined(cls, chunks: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*chunks, strict=True)))

    def only(self, references: Array | list[int]) -> "Chunk":
        wanted = np.isin(self.references, references)
        return self if wanted.all() else Chunk(self.references[wanted], self.embeddings[wanted])

    def in_parts(self, most: int) -> Iterator["Chunk"]:
        for first in range(0, len(self.references), most):
            yield Chunk(self.references[first : first + most], self.embeddings[first : first + most])

    def save(self, objects: Objects) -> str:
        return objects.put("chunks", safetensors.numpy.save(self._asdict()))

    @classmethod
    def load(cls, shelf: Shelf, key: str) -> Self:
        return cls(**safetensors.numpy.load(shelf.get(key)))

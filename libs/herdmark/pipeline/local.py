"""The stages, in this process."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Self

from herdmark.arrays import Picture
from herdmark.frames.depth import Depth
from herdmark.herd.farm import Farm
from herdmark.pipeline.backs import detected
from herdmark.pipeline.watching import Watch, watched
from herdmark.stores.objects import key_of
from herdmark.vision.detections import Detections
from herdmark.vision.skeleton import joined
from herdmark.vision.tracking import Expected
from herdmark.weights import FARM_FAMILIES, default_weights
from herdmark.weights.networks import served

Teacher = Callable[[Picture], Detections]


class LocalStages:
    def __init__(
        self, teacher: Teacher | None, models: Mapping[str, str], weights: Callable[[str], bytes]
    ) -> None:
        """`models` has the key of each family's weights. It is looked at for each picture, and may change."""
        self._teacher, self._models = teacher, models
        self._network = lru_cache(maxsize=6)(lambda key: served(weights(key)))

    @classmethod
    def of(cls, farm: Farm | None, teacher: Teacher | None) -> Self:
        """With no farm, the default models."""
        if farm:
            return cls(teacher, farm.models, farm.objects.get)
        weights = {key_of("models", data): data for data in map(default_weights, FARM_FAMILIES)}
        return cls(teacher, dict(zip(FARM_FAMILIES, weights, strict=True)), weights.__getitem__)

    def segment(self, picture: Picture) -> Detections:
        key = self._models.get("segment")
        segment = self._teacher if key is None else lambda one: self._network(key).find_in_each([one])[0]
        assert segment, "a farm with no segmenter of its own needs the teacher"
        return segment(picture)

    def pose(self, picture: Picture, detections: Detections) -> Detections:
        read = replace(detections, postures=self._network(self._models["posture"]).read(detections.cutouts))
        key = self._models.get("pose")
        return joined(read, self._network(key).find_in_each([picture])[0]) if key and len(read) else read

    def embed(self, detections: Detections) -> Detections:
        key = self._models["coat"]
        return replace(detections, embeddings=self._network(key).embed(detections.cutouts), model=key)

    def watch(self, student: str, picture: Picture, expected: list[Expected]) -> Detections | None:
        key = self._models["coat"]
        return watched([Watch(self._network(student), picture, expected, self._network(key).embed, key)])[0]

    def backs(self, depth: Depth) -> Detections:
        key = self._models["dorsal"]
        return replace(detected(depth, self._network(key).embed), model=key)

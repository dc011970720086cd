"""The stages that need a model. They hold no state, so they can as well be served from elsewhere."""

from typing import Protocol

from herdmark.arrays import Picture
from herdmark.frames.depth import Depth
from herdmark.vision.detections import Detections
from herdmark.vision.tracking import Expected


class Stages(Protocol):
    def segment(self, picture: Picture) -> Detections: ...

    def pose(self, picture: Picture, detections: Detections) -> Detections: ...

    def embed(self, detections: Detections) -> Detections: ...

    def watch(self, student: str, picture: Picture, expected: list[Expected]) -> Detections | None: ...

    def backs(self, depth: Depth) -> Detections: ...


def perceive(stages: Stages, picture: Picture) -> Detections:
    return stages.embed(stages.pose(picture, stages.segment(picture)))

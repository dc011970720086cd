"""The stages, in this process."""

from collections.abc import Callable
from dataclasses import replace

from herdmark.arrays import Picture
from herdmark.coat.network import CoatNetwork
from herdmark.vision.detections import Detections
from herdmark.vision.posture import PostureNetwork
from herdmark.weights import Family
from herdmark.weights.networks import loaded


class LocalStages:
    def __init__(
        self, segmenter: Callable[[Picture], Detections], weights: Callable[[Family], bytes]
    ) -> None:
        self._segmenter = segmenter
        self._posture = loaded(PostureNetwork(), weights("posture"))
        self._coat = loaded(CoatNetwork(), weights("coat"))

    def segment(self, picture: Picture) -> Detections:
        return self._segmenter(picture)

    def pose(self, detections: Detections) -> Detections:
        return replace(detections, postures=self._posture.read(detections.cutouts))

    def embed(self, detections: Detections) -> Detections:
        return replace(detections, embeddings=self._coat.embed(detections.cutouts))

"""The served models, as ingest calls them."""

from dataclasses import replace

import numpy as np

from herdmark.herd.farm import Farm
from herdmark.pipeline.backs import detected
from herdmark.vision.detections import Detections
from herdmark.vision.tracking import Expected
from herdmark_services.common.messages import DepthPicture, Frame
from herdmark_services.common.perception import TEACHER, Glance, Job, Question, unpack_answer
from herdmark_services.common.served import Served
from herdmark_services.common.settings import Settings
from herdmark_services.ingest import metrics
from herdmark_services.ingest.turns import MOST


class Models:
    def __init__(self, settings: Settings) -> None:
        self._served = Served(settings, 2 * MOST)

    def perceive(self, farm: Farm, frame: Frame) -> Detections:
        if frame.depth:
            return self._backs(farm, frame.depth, frame.width)
        question = Question(
            prefix=farm.prefix,
            segment=farm.models.get("segment", TEACHER),
            posture=farm.models["posture"],
            pose=farm.models.get("pose"),
            embed=farm.models["coat"],
            jpeg=frame.jpeg or b"",
            width=frame.width,
        )
        return self._ask("perceive", question.model_dump())

    def watch(self, farm: Farm, frame: Frame, student: str, expected: list[Expected]) -> Detections | None:
        glance = Glance(
            prefix=farm.prefix,
            student=student,
            embed=farm.models["coat"],
            jpeg=frame.jpeg or b"",
            width=frame.width,
            expected=expected,
        )
        answer = self._served.ask("student", glance.model_dump(), student)
        return _unpacked(answer) if answer else None

    def _backs(self, farm: Farm, depth: DepthPicture, width: int) -> Detections:
        model = farm.adopt("dorsal")
        if not depth.png:
            return replace(detected(None, lambda _: np.zeros((0, 1, 0))), model=model)
        return self._ask("perceive/depth", Job(farm.prefix, model, depth.model_dump() | {"width": width}))

    def _ask(self, route: str, question: object) -> Detections:
        return _unpacked(self._served.ask(route, question))


def _unpacked(answer: bytes) -> Detections:
    detections, seconds = unpack_answer(answer)
    for stage, taken in seconds.items():
        metrics.STAGE.labels(stage).observe(taken)
    return detections

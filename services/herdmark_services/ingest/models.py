"""The served models, as ingest calls them."""

from herdmark.herd.farm import Farm
from herdmark.vision.detections import Detections
from herdmark_services.common.messages import Frame
from herdmark_services.common.perception import TEACHER, Question, unpack_answer
from herdmark_services.common.served import Served
from herdmark_services.common.settings import Settings
from herdmark_services.ingest import metrics
from herdmark_services.ingest.turns import MOST


class Models:
    def __init__(self, settings: Settings) -> None:
        self._served = Served(settings, MOST)

    def perceive(self, farm: Farm, frame: Frame) -> Detections:
        question = Question(
            prefix=farm.prefix,
            segment=farm.models.get("segment", TEACHER),
            posture=farm.models["posture"],
            pose=farm.models.get("pose"),
            embed=farm.models["coat"],
            jpeg=frame.jpeg or b"",
            width=frame.width,
        )
        detections, seconds = unpack_answer(self._served.ask("perceive", question.model_dump()))
        for stage, taken in seconds.items():
            metrics.STAGE.labels(stage).observe(taken)
        return detections

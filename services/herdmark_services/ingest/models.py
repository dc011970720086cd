"""The served models, as ingest calls them."""

from http import HTTPStatus

import msgpack
import urllib3

from herdmark.errors import HerdmarkError, UnavailableError
from herdmark.herd.farm import Farm
from herdmark.vision.detections import Detections
from herdmark_services.common.messages import Frame
from herdmark_services.common.perception import BAD_PICTURE, MODEL_FAILED, TEACHER, Question, unpack_answer
from herdmark_services.common.settings import Settings
from herdmark_services.ingest import metrics
from herdmark_services.ingest.turns import MOST


class Models:
    def __init__(self, settings: Settings) -> None:
        settings.require("serve_url", "serve_token")
        self._url = settings.serve_url.rstrip("/")
        headers = {"Authorization": f"Bearer {settings.serve_token}"}
        timeout = urllib3.Timeout(connect=3, read=120)
        self._http = urllib3.PoolManager(headers=headers, maxsize=MOST, retries=False, timeout=timeout)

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
        try:
            answer = self._http.request(
                "POST", f"{self._url}/perceive", body=msgpack.packb(question.model_dump())
            )
        except urllib3.exceptions.HTTPError:
            raise UnavailableError(f"Ray Serve at {self._url}: no answer") from None
        if answer.status == HTTPStatus.OK:
            detections, seconds = unpack_answer(answer.data)
            for stage, taken in seconds.items():
                metrics.STAGE.labels(stage).observe(taken)
            return detections
        reason = answer.data[:300].decode(errors="replace")
        if answer.status in (BAD_PICTURE, MODEL_FAILED):
            raise HerdmarkError(reason)
        raise UnavailableError(f"Ray Serve at {self._url}: {answer.status} {reason}")

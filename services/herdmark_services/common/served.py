"""Calling the served models."""

from http import HTTPStatus
from typing import Any

import numpy as np
import urllib3

from herdmark.arrays import Picture
from herdmark.errors import HerdmarkError, UnavailableError
from herdmark.herd.farm import Farm
from herdmark.modalities import CloseUp
from herdmark.pipeline.close_ups import CloseUps
from herdmark_services.common.perception import BAD_PICTURE, FINDER, MODEL_FAILED, Job, pack, unpack
from herdmark_services.common.settings import Settings


class Served:
    def __init__(self, settings: Settings, connections: int = 1) -> None:
        settings.require("serve_url", "serve_token")
        self._url = settings.serve_url.rstrip("/")
        headers = {"Authorization": f"Bearer {settings.serve_token}"}
        timeout = urllib3.Timeout(connect=3, read=120)
        self._http = urllib3.PoolManager(headers=headers, maxsize=connections, retries=False, timeout=timeout)

    def ask(self, route: str, question: object, model: str = "") -> bytes:
        """It goes to a replica that has the `model`, if one has."""
        headers = {**self._http.headers, "serve_multiplexed_model_id": model} if model else None
        try:
            answer = self._http.request("POST", f"{self._url}/{route}", body=pack(question), headers=headers)
        except urllib3.exceptions.HTTPError:
            raise UnavailableError(f"Ray Serve at {self._url}: no answer") from None
        if answer.status == HTTPStatus.OK:
            return answer.data
        reason = answer.data[:300].decode(errors="replace")
        if answer.status in (BAD_PICTURE, MODEL_FAILED):
            raise HerdmarkError(reason)
        raise UnavailableError(f"Ray Serve at {self._url}: {answer.status} {reason}")


def served_close_ups(settings: Settings, farm: Farm, modality: CloseUp, own: str) -> CloseUps:
    """With the model whose key is `own`."""
    served = Served(settings)

    def ask(model: str, pictures: list[Picture]) -> Any:
        return unpack(served.ask("perceive/close-up", Job(farm.prefix, model, pictures)))

    return CloseUps(
        modality,
        own,
        lambda pictures: np.array(ask(own, pictures)),
        lambda picture: ask(FINDER, [picture])[0],
    )

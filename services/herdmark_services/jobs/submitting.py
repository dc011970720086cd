"""Handing a RayJob to the Kubernetes cluster that this runs in."""

import os
from http import HTTPStatus
from pathlib import Path

import urllib3

from herdmark.errors import HerdmarkError, UnavailableError

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


def submit(manifest: Path, account: Path = ACCOUNT) -> str:
    """Returns the job's name."""
    if not (host := os.environ.get("KUBERNETES_SERVICE_HOST")):
        raise HerdmarkError("this is for the chart's CronJob; elsewhere, run `herdmark jobs monthly`")
    namespace, token = ((account / name).read_text().strip() for name in ("namespace", "token"))
    origin = f"https://{f'[{host}]' if ':' in host else host}:{os.environ['KUBERNETES_SERVICE_PORT']}"
    try:
        answer = urllib3.PoolManager(ca_certs=str(account / "ca.crt"), timeout=30).request(
            "POST",
            f"{origin}/apis/ray.io/v1/namespaces/{namespace}/rayjobs?fieldValidation=Strict",
            body=manifest.read_bytes(),
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/yaml"},
        )
    except urllib3.exceptions.HTTPError:
        raise UnavailableError(f"Kubernetes at {origin}: no answer") from None
    if answer.status != HTTPStatus.CREATED:
        raise HerdmarkError(f"{manifest}: Kubernetes refused it: {answer.data.decode():.500}")
    return str(answer.json()["metadata"]["name"])

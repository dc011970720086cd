import shutil
import subprocess
from datetime import UTC, datetime

import pytest
import yaml

from cluster import CHART, REQUIRED, api_server, helm_command, pods_in, rendered
from herdmark_services.jobs.submitting import submit
from servers import until

EXTRAS = {"serve": {"gpu": {"max": 2}}, "weights": {"fromObjectStore": True}, "settings": {"PARTITIONS": 8}}
VALUES = {
    "trial": ("values-trial.yaml",),
    "production": ("values-production.yaml", {"s3": {"url": "https://s3.example.com"}}, EXTRAS),
}
STRICT = {"dryRun": "All", "fieldValidation": "Strict"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cluster")


@pytest.fixture(scope="module")
def api(folder, real_data):
    with api_server(folder) as api:
        for path in (real_data.parent / "crds").glob("*.yaml"):
            definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
            api.post(
                definitions, content=path.read_bytes(), headers={"Content-Type": "application/yaml"}
            ).raise_for_status()
        paths = [f"/apis/ray.io/v1/{kind}" for kind in ("rayservices", "rayjobs")]
        paths += [f"/apis/kafka.strimzi.io/v1/{kind}" for kind in ("kafkas", "kafkanodepools", "kafkausers")]

        def is_served(path):
            group, _, kind = path.rpartition("/")
            return f'"{kind}"' in api.get(group).text and api.get(path).is_success

        until(lambda: all(map(is_served, paths)), 400)
        yield api


def collection(api, manifest, namespace):
    version = manifest["apiVersion"]
    root = f"/apis/{version}" if "/" in version else f"/api/{version}"
    plural = next(r["name"] for r in api.get(root).json()["resources"] if r["kind"] == manifest["kind"])
    return f"{root}/namespaces/{namespace}/{plural}"


def released(api, folder, verb, name):
    """The migration's Job is marked as done, as the cluster's controller would."""
    command = helm_command(
        folder, verb, "herd", CHART, f"--namespace={name}", values=(REQUIRED, *VALUES[name])
    )
    job, migrations = f"/apis/batch/v1/namespaces/{name}/jobs/herd-migrate/status", set()

    def has_ended():
        if (found := api.get(job)).is_success and not found.json()["status"]:
            now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
            conditions = [{"type": kind, "status": "True"} for kind in ("SuccessCriteriaMet", "Complete")]
            status = {"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions}
            api.put(job, json=found.json() | {"status": status}).raise_for_status()
            migrations.add(found.json()["metadata"]["uid"])
        return helm.poll() is not None

    with subprocess.Popen(**command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as helm:
        until(has_ended, 400)
        said = helm.stdout.read()
    assert (helm.returncode, len(migrations), "violate" in said) == (0, 1, False), said
    return api.get(f"/api/v1/namespaces/{name}/secrets/herd-secrets").json()["data"]


@pytest.mark.parametrize("name", VALUES)
def test_it_lints_and_every_container_asks_for_what_it_needs(tmp_path, name):
    subprocess.run(
        **helm_command(tmp_path, "lint", "--strict", CHART, values=(REQUIRED, *VALUES[name])), check=True
    )
    manifests = rendered(tmp_path, *VALUES[name])
    for container in (
        c for pod in pods_in(manifests) for c in pod["containers"] + pod.get("initContainers", [])
    ):
        assert container["resources"]["requests"]
        assert all(
            "valueFrom" in each
            for each in container["env"]
            if each["name"].endswith(("PASSWORD", "KEY", "TOKEN"))
        )
    exposed = [
        m["metadata"]["name"] for m in manifests if m["kind"] == "Ingress" or "type" in m.get("spec", {})
    ]
    assert exposed == ["herd-api"]


@pytest.mark.parametrize(
    "mistake",
    [{"postgres": {"bundled": False}}, {"ingest": {"replica": 2}}, {"settings": {"SERVE_TOKEN": "x"}}],
)
def test_a_mistake_in_the_values_is_refused(tmp_path, mistake):
    with pytest.raises(AssertionError, match="schema"):
        rendered(tmp_path, mistake)


@pytest.mark.xdist_group("cluster")
@pytest.mark.parametrize("name", VALUES)
def test_it_installs_and_upgrades_under_the_restricted_standard(api, folder, name, monkeypatch):
    labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    api.post("/api/v1/namespaces", json={"metadata": {"name": name, "labels": labels}}).raise_for_status()

    def refusal(manifest):
        manifest["metadata"].pop("namespace", None)
        answer = api.post(collection(api, manifest, name), json=manifest, params=STRICT)
        return None if answer.is_success else answer.json()["message"]

    manifests = [m for m in rendered(folder, *VALUES[name]) if m["kind"] != "RoleBinding"]
    pods = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": s} for s in pods_in(manifests)
    ]
    for pod in pods:  # A StatefulSet adds its own.
        pod["spec"] = pod["spec"] | {"volumes": [*pod["spec"].get("volumes", []), {"name": "data"}]}
    assert len(pods) >= 9
    assert list(filter(None, map(refusal, manifests + pods))) == []
    assert "violates" in refusal(pods[0] | {"spec": pods[0]["spec"] | {"securityContext": {}}})
    assert "unknown field" in refusal(next(m for m in manifests if m["kind"] == "Kafka") | {"spek": 1})

    secrets = released(api, folder, "install", name)
    assert len(set(secrets.values())) == len(secrets)
    assert released(api, folder, "upgrade", name) == secrets

    own, account = f"/api/v1/namespaces/{name}", folder / name
    account.mkdir()
    shutil.copy(folder / "apiserver.crt", account / "ca.crt")
    (account / "namespace").write_text(name)
    (account / "token").write_text(
        api.post(f"{own}/serviceaccounts/herd-monthly/token", json={}).json()["status"]["token"]
    )
    (job := folder / "monthly.yaml").write_text(
        api.get(f"{own}/configmaps/herd-files").json()["data"]["monthly.yaml"]
    )
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", api.base_url.host)
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(api.base_url.port))
    submitted = api.get(f"/apis/ray.io/v1/namespaces/{name}/rayjobs/{submit(job, account)}").json()
    assert submitted["spec"]["entrypoint"] == yaml.safe_load(job.read_text())["spec"]["entrypoint"]

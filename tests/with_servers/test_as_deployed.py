"""The chart's own commands, environment and Serve config against the local servers; and restoring."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psycopg
from sqlalchemy import make_url

from cluster import CHART, pods_in, rendered
from herdmark.herd.farm import Farm
from herdmark_services.common import farms
from herdmark_services.common.settings import Port, Settings
from herdmark_services.local.processes import Daemon, Launch
from herdmark_services.local.stack import is_free
from herdmark_services.rehearsals.farms import add_farm, announced
from office import answers_of, client, key_for
from scripted import film, names_in, standing, stored
from servers import until
from streaming import frame, frames_of, pictures, send
from taught import appoint, student_of

KUBERAY = """
import sys, time, pathlib, yaml
from herdmark_services.common.private_ray import private_ray
here = pathlib.Path.cwd()
with private_ray(here / "home", here / "ray", num_cpus=4, object_store_memory=10**8):
    from ray import serve
    from ray.serve.context import _get_global_client
    from ray.serve.schema import ServeDeploySchema
    serve.start(http_options={"host": "127.0.0.1", "port": int(sys.argv[2])})
    _get_global_client().deploy_apps(ServeDeploySchema(**yaml.safe_load(sys.argv[1])))
    time.sleep(3600)
"""


def with_empty_stores(settings, name, home):
    with psycopg.connect(settings.database_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    url = make_url(settings.database_url).set(database=name).render_as_string(hide_password=False)
    return Settings(**dict(settings) | {"database_url": url, "s3_bucket": name, "home": home})


def test_a_platform_restored_into_empty_stores_gives_the_same_answers(operator, stack, new_farm, tmp_path):
    farm, _ = new_farm()
    film(farm, "pen", standing("a", "b"))
    key, settings = key_for(farm), with_empty_stores(stack.settings, "restored", tmp_path / "new")
    operator("backup", "backup")
    assert farm.name in farms.restore(settings, tmp_path / "backup")
    restored = Farm(*farms.locate(settings, farm.name))
    assert answers_of(restored.stores, settings.home, farm, key) == answers_of(
        farm.stores, settings.home, farm, key
    )
    assert names_in(film(restored, "later", standing("b", "c"))) == {"P-0002", "P-0003"}
    assert f"farm {farm.name}" in operator("doctor", "--json").stdout


def test_a_frame_becomes_a_sighting(stack, link, tmp_path):
    first = next(port for port in range(19000, 19900, 20) if all(map(is_free, range(port, port + 20))))
    own = with_empty_stores(stack.settings, "chart", tmp_path / "home")
    secrets = {"serve-token": "token", "password": own.kafka_password, "access-key": own.s3_access_key}
    secrets |= {"secret-key": own.s3_secret_key, "redis": own.redis_url, "postgres": own.database_url}
    given = {"name": "given"}
    manifests = rendered(
        tmp_path,
        {
            "kafka": {
                "bundled": False,
                "servers": own.kafka_servers,
                "user": own.kafka_user,
                "password": given,
                "ca": given,
            },
            "s3": {
                "bundled": False,
                "url": own.s3_url,
                "bucket": "chart",
                "accessKey": given,
                "secretKey": given,
            },
            **{part: {"bundled": False, "url": given | {"key": part}} for part in ("redis", "postgres")},
            "serve": {"maxTeachers": 1, "maxStudents": 1},
            "weights": {"fromObjectStore": True},
        },
    )
    containers = {
        c["name"]: c for pod in pods_in(manifests) for c in pod["containers"] + pod.get("initContainers", [])
    }
    [service] = (manifest for manifest in manifests if manifest["kind"] == "RayService")
    containers["ray"] = next(pods_in(service))["containers"][0]
    # What a cluster would give: a home, a mounted certificate, a service's name and an address of its own.
    here = {
        "HERDMARK_HOME": str(own.home),
        "HF_HOME": str(tmp_path / "hub"),
        "HERDMARK_KAFKA_CA": str(own.kafka_ca),
    }
    here |= {"HERDMARK_SERVE_URL": f"http://127.0.0.1:{first + Port.MODELS}", "HERDMARK_LISTEN": "127.0.0.1"}
    here |= {"HERDMARK_FIRST_PORT": str(first), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

    def environment(name):
        return {
            e["name"]: e.get("value") or secrets[e["valueFrom"]["secretKeyRef"]["key"]]
            for e in containers[name]["env"]
        } | here

    pushing = {name: value for name, value in environment("weights").items() if not name.startswith("HF_")}
    subprocess.run(["herdmark", "hub", "push"], env=os.environ | pushing, check=True)
    for name in ("migrate", "weights"):
        subprocess.run(containers[name]["command"], env=environment(name), check=True)
    containers["ray"]["command"] = [
        sys.executable,
        "-c",
        KUBERAY,
        service["spec"]["serveConfigV2"],
        str(first + Port.MODELS),
    ]
    farm, edge = add_farm(own, "charted", stand_in=True)
    appoint(farm, student_of(pictures()), "quick")
    with ExitStack() as running:
        for name in ("ray", "ingest", "jobs", "api"):
            running.callback((daemon := Daemon(name, tmp_path)).stop, patience_s=5)
            daemon.start(Launch(containers[name]["command"], environment(name)))
        send(edge, (frame(number, camera) for number in range(6) for camera in ("slow", "quick")))
        until(lambda: len(frames_of(farm)) == 12, 300)
        assert {sighting.camera for sighting in stored(farm)} == {"slow", "quick"}
        until(lambda: len(announced(edge)) == len(stored(farm)))

        exported = ""
        for name in ("ingest", "jobs", "api"):
            ports = {
                port["name"]: port["containerPort"] - Settings().first_port + first
                for port in containers[name]["ports"]
            }
            probed = client(f"http://127.0.0.1:{ports['metrics']}")
            for probe in ("readinessProbe", "livenessProbe"):
                until(lambda: probed.get(containers[name][probe]["httpGet"]["path"]).is_success)  # noqa: B023
            exported += probed.get("/metrics").text
            api = client(f"http://127.0.0.1:{ports.get('console')}", key_for(farm)) if name == "api" else None
        assert len(api.get(f"/api/v1/farms/{farm.id}/animals").json()["items"]) >= 3

    infra = CHART.parents[1] / "infra"
    texts = (
        (infra / "alerts.yaml").read_text()
        + (infra / "dashboard.json").read_text()
        + (CHART / "templates/services.yaml").read_text()
    )
    named = {name.removesuffix("_bucket") for name in re.findall(r"herdmark_\w+", texts)}
    assert len(named) > 12
    assert named <= set(re.findall(r"# TYPE (\w+)", exported))

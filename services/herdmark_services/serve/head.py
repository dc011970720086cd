"""A Ray of one machine that serves the models, keeps to loopback, and calls nobody."""

import os
import secrets
import shutil
import tempfile
from pathlib import Path

from huggingface_hub.constants import HF_HOME
from prometheus_client import Gauge

from herdmark_services.common.service import Service
from herdmark_services.common.settings import Port, Settings

APPLICATION = "herdmark"
REPLICAS = Gauge("herdmark_serve_replicas", "Running replicas", ["deployment"])


def run_serve(settings: Settings, service: Service) -> None:
    settings.require("serve_token")
    folder = settings.platform / "ray"
    shutil.rmtree(folder, ignore_errors=True)  # It holds only the last run's logs and sockets.
    folder.mkdir(parents=True)
    # Without this file in its home, Ray asks the clouds' metadata addresses where it is.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(
        HERDMARK_HOME=str(settings.home),
        HF_HOME=HF_HOME,
        HOME=str(folder),
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # which otherwise takes the machine's outward address
        RAY_USAGE_STATS_ENABLED="0",
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN=secrets.token_hex(32),
    )
    # A socket's path may have only about a hundred characters.
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        (link := Path(short, "r")).symlink_to(folder)
        _serve(settings, service, link)


def _serve(settings: Settings, service: Service, folder: Path) -> None:
    import ray  # only now, because it reads the environment as it is imported
    from ray import serve

    from herdmark_services.serve.app import Sizing, build

    ray.init(
        address="local",
        include_dashboard=False,
        log_to_driver=False,
        configure_logging=False,
        object_store_memory=500_000_000,
        _node_ip_address="127.0.0.1",
        _temp_dir=str(folder),
    )
    service.stop_on_signals()  # Ray has just taken SIGTERM for itself.
    try:
        cores, gpus = (int(ray.cluster_resources().get(kind, 0)) for kind in ("CPU", "GPU"))
        sizing = Sizing(gpu=gpus > 0, max_replicas=gpus or max(1, cores // 2), cores=min(2, cores))
        serve.start(http_options={"host": "127.0.0.1", "port": settings.port(Port.MODELS)})
        serve.run(build(sizing), name=APPLICATION, route_prefix="/perceive")
        while not service.stopping.wait(1):
            for name, deployment in serve.status().applications[APPLICATION].deployments.items():
                running = sum(n for state, n in deployment.replica_states.items() if state == "RUNNING")
                REPLICAS.labels(name).set(running)
                service.report(name, None if running else f"no {name} replica is running")
            service.beat()
        serve.shutdown()
    finally:
        ray.shutdown()

"""The models, served by a Ray of this machine alone."""

from prometheus_client import Gauge

from herdmark_services.common.private_ray import private_ray
from herdmark_services.common.service import Service
from herdmark_services.common.settings import Port, Settings

APPLICATION = "herdmark"
REPLICAS = Gauge("herdmark_serve_replicas", "Running replicas", ["deployment"])


def run_serve(settings: Settings, service: Service) -> None:
    settings.require("serve_token")
    with private_ray(settings.home, settings.platform / "ray", object_store_memory=500_000_000):
        import ray
        from ray import serve

        from herdmark_services.serve.app import ON_DEMAND, Sizing, build

        service.stop_on_signals()  # Ray has just taken SIGTERM for itself.
        cores, gpus = (int(ray.cluster_resources().get(kind, 0)) for kind in ("CPU", "GPU"))
        sizing = Sizing(
            gpu=gpus > 0,
            max_replicas=gpus or max(1, cores // 2),
            cores=min(2, cores),
            max_students=gpus or max(1, cores // 2),
            student_cores=0,
        )
        serve.start(http_options={"host": "127.0.0.1", "port": settings.port(Port.MODELS)})
        serve.run(build(sizing), name=APPLICATION, route_prefix="/perceive")
        while not service.stopping.wait(1):
            for name, deployment in serve.status().applications[APPLICATION].deployments.items():
                running = sum(n for state, n in deployment.replica_states.items() if state == "RUNNING")
                REPLICAS.labels(name).set(running)
                service.report(
                    name, None if running or name in ON_DEMAND else f"no {name} replica is running"
                )
            service.beat()
        serve.shutdown()

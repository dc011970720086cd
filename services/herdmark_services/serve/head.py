"""The models, served by a Ray of this machine alone."""

import os

from prometheus_client import Gauge

from herdmark_services.common.private_ray import private_ray
from herdmark_services.common.service import Service
from herdmark_services.common.settings import Port, Settings

LOOK_EVERY_S = 10  # A look takes a tenth of a second.
# Serve's own bookkeeping shares the students' cores.
THRIFTY = {
    "RAY_SERVE_CONTROL_LOOP_INTERVAL_S": "0.5",
    "RAY_max_direct_call_object_size": "1000000",  # A picture goes in its call, and not by the object store.
    "RAY_SERVE_METRICS_EXPORT_INTERVAL_MS": "5000",
    "RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0",
    "RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP": "0",
    "RAY_worker_niceness": "0",  # Ray's 15 would put the students almost as far back as the teacher.
    "OMP_WAIT_POLICY": "PASSIVE",  # Or a thread of the teacher's spins while its fellow gives way.
}
REPLICAS = Gauge("herdmark_serve_replicas", "Running replicas", ["deployment"])


def run_serve(settings: Settings, service: Service) -> None:
    settings.require("serve_token")
    os.environ.update(THRIFTY)
    with private_ray(settings.home, settings.platform / "ray", object_store_memory=500_000_000):
        import ray
        from ray import serve

        from herdmark_services.serve.app import COMMON, ON_DEMAND, Sizing, build, build_students

        service.stop_on_signals()  # Ray has just taken SIGTERM for itself.
        cores, gpus = (int(ray.cluster_resources().get(kind, 0)) for kind in ("CPU", "GPU"))
        sizing = Sizing(
            gpu=gpus > 0,
            max_replicas=gpus or max(1, cores // 2),
            cores=min(2, cores),
            max_students=gpus or max(1, cores // 2),
            student_cores=0,
        )
        serve.start(
            http_options={"host": "127.0.0.1", "port": settings.port(Port.MODELS)},
            logging_config=COMMON["logging_config"],
        )
        targets = {"perceive": build(sizing), "student": build_students(sizing)}
        serve.run_many([serve.RunTarget(app, name, f"/{name}") for name, app in targets.items()])
        while not service.stopping.wait(1 if service.troubles else LOOK_EVERY_S):
            for application in serve.status().applications.values():
                for name, deployment in application.deployments.items():
                    running = sum(n for state, n in deployment.replica_states.items() if state == "RUNNING")
                    REPLICAS.labels(name).set(running)
                    service.report(
                        name, None if running or name in ON_DEMAND else f"no {name} replica is running"
                    )
            service.beat()
        serve.shutdown()

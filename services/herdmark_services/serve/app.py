"""The Serve application. On a cluster of your own: `serve run herdmark_services.serve.app:build`."""

from typing import Any

from pydantic import BaseModel, Field, PositiveInt
from ray import serve
from ray.serve import Application

from herdmark_services.serve.front import Front
from herdmark_services.serve.stages import BATCH, Stage
from herdmark_services.serve.students import Students

# Most farms take no photographs most of the time, and have no pigs. A new platform has no students.
ON_DEMAND = ("CloseUp", "Dorsal", "Student")
COMMON: dict[str, Any] = {
    "health_check_period_s": 2,
    "graceful_shutdown_wait_loop_s": 0.2,
    "graceful_shutdown_timeout_s": 5,
    "logging_config": {"encoding": "JSON", "enable_access_log": False},
}


class Sizing(BaseModel):
    gpu: bool = False
    max_replicas: PositiveInt = 4  # of each stage
    cores: PositiveInt = 2  # of a segmentation replica
    max_students: PositiveInt = 4  # replicas
    student_cores: int = Field(1, ge=0)  # that each reserves


def build(sizing: Sizing) -> Application:
    def deployed(name: str, cores: int, gpu_share: float) -> Application:
        quick = name == "Student"
        deployment = serve.deployment(
            name=name,
            max_ongoing_requests=2 * BATCH,
            ray_actor_options={"num_cpus": cores, "num_gpus": gpu_share * sizing.gpu},
            autoscaling_config={
                "min_replicas": 0 if name in ON_DEMAND else 1,
                "max_replicas": sizing.max_students if quick else sizing.max_replicas,
                # On CPUs, below the two pictures that a busy ingest always offers.
                "target_ongoing_requests": BATCH if sizing.gpu else 1.5,
                "upscale_delay_s": 15,
            },
            **COMMON,
        )
        return deployment(Students).bind() if quick else deployment(Stage).bind(gives_way=name == "Segment")

    front = serve.deployment(max_ongoing_requests=1000, ray_actor_options={"num_cpus": 0}, **COMMON)
    return front(Front).bind(
        segment=deployed("Segment", sizing.cores, 0.5),
        # These two are light beside the teacher, and live on what it leaves.
        pose=deployed("Pose", 0, 0.1),
        embed=deployed("Embed", 0, 0.1),
        student=deployed("Student", sizing.student_cores, 0.2),
        close_up=deployed("CloseUp", 0, 0.1),
        dorsal=deployed("Dorsal", 0, 0),  # Its work is mostly the CPU's.
    )

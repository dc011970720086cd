"""The two Serve applications."""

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
    """For /perceive."""

    def stage(name: str, cores: int, gpu_share: float) -> Application:
        deployment = _deployment(name, cores, gpu_share * sizing.gpu, sizing.max_replicas)
        bound: Application = deployment(Stage).bind(gives_way=name == "Segment")
        return bound

    front = serve.deployment(max_ongoing_requests=1000, ray_actor_options={"num_cpus": 0}, **COMMON)
    return front(Front).bind(
        segment=stage("Segment", sizing.cores, 0.5),
        # These two are light beside the teacher, and live on what it leaves.
        pose=stage("Pose", 0, 0.1),
        embed=stage("Embed", 0, 0.1),
        close_up=stage("CloseUp", 0, 0.1),
        dorsal=stage("Dorsal", 0, 0),  # Its work is mostly the CPU's.
    )


def build_students(sizing: Sizing) -> Application:
    """For /student. It takes HTTP itself, since a call between deployments would add a sixth to its cost."""
    bound: Application = _deployment("Student", sizing.student_cores, 0.2 * sizing.gpu, sizing.max_students)(
        Students
    ).bind()
    return bound


def _deployment(name: str, cores: int, gpus: float, most: int) -> Any:
    return serve.deployment(
        name=name,
        max_ongoing_requests=2 * BATCH,
        ray_actor_options={"num_cpus": cores, "num_gpus": gpus},
        autoscaling_config={
            "min_replicas": 0 if name in ON_DEMAND else 1,
            "max_replicas": most,
            # On CPUs, below the two pictures that a busy ingest always offers.
            "target_ongoing_requests": BATCH if gpus else 1.5,
            "upscale_delay_s": 15,
        },
        **COMMON,
    )

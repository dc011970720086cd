"""A training job on Ray Train, and a search over its recipe on Ray Tune. Both need a Ray to be running."""

import os
import random
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from threading import Thread
from typing import Any

import ray
import torch
from ray import tune
from ray.train import FailureConfig, RunConfig, ScalingConfig, TrainingFailedError, get_context
from ray.train.collective import broadcast_from_rank_zero
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from ray.util.queue import Queue
from torch import distributed

from herdmark.errors import HerdmarkError
from herdmark.herd.farm import Farm
from herdmark.training import run
from herdmark_services.common.farms import locate
from herdmark_services.common.settings import load_settings

RESTARTS = 2  # of all workers, from the last checkpoint, after one has died


@dataclass(frozen=True)
class Cluster:
    farm: tuple[str, str]  # its name and its prefix
    workers: int
    folder: Path  # for Ray's own notes

    def train(self, job: run.Job, on_step: run.OnStep) -> None:
        """The weights go to the registry."""
        cores, gpus = (ray.cluster_resources().get(kind, 0) for kind in ("CPU", "GPU"))
        each = {"CPU": min(8, cores // self.workers) or cores / self.workers - 0.01}
        with _relayed(on_step) as steps:
            trainer = DataParallelTrainer(
                _work,
                train_loop_config={
                    "farm": self.farm,
                    "job": [ray.put(job)],
                    "steps": steps,
                    "cores": each["CPU"],
                },
                scaling_config=ScalingConfig(
                    num_workers=self.workers, use_gpu=gpus >= self.workers, resources_per_worker=each
                ),
                run_config=RunConfig(storage_path=str(self.folder), failure_config=FailureConfig(RESTARTS)),
            )
            try:
                trainer.fit()
            except TrainingFailedError as error:
                raise HerdmarkError(
                    f"training failed on Ray: {str(error).strip().splitlines()[-1]:.300}"
                ) from None

    def search(self, job: run.Job, on_step: run.OnStep) -> list[tuple[dict[str, Any], float]]:
        """Each trial's settings and merit, best first. A trial is a whole run, on one worker."""
        space, farm = job.recipe.search, self.farm
        grid = [dict(zip(space, values, strict=True)) for values in product(*space.values())]
        chosen = random.Random(job.recipe.seed).sample(grid, min(job.recipe.trials, len(grid)))

        def trial(config: dict[str, Any], job: run.Job, steps: Queue) -> None:
            opened, tried = _opened(*farm), job.trial(config["settings"])
            weights = run.train(opened, tried, lambda *step: steps.put(step))
            assert weights, "a trial's one worker is the first"
            tune.report({"merit": run.course_of(tried.recipe).merit(opened, weights, tried.held_out)})

        resources = {"cpu": 1, "gpu": min(1, ray.cluster_resources().get("GPU", 0))}
        with _relayed(on_step) as steps:
            results = tune.Tuner(
                tune.with_resources(tune.with_parameters(trial, job=job, steps=steps), resources),
                param_space={"settings": tune.grid_search(chosen)},
                run_config=tune.RunConfig(storage_path=str(self.folder), verbose=0),
            ).fit()
        merits = [
            (r.config["settings"], r.metrics["merit"])
            for r in map(results.__getitem__, range(len(results)))
            if r.config and r.metrics and not r.error
        ]
        if not merits:
            raise HerdmarkError(f"every trial failed: {str(results.errors[0]).strip().splitlines()[-1]:.300}")
        return sorted(merits, key=lambda trial: -trial[1])


def _opened(name: str, prefix: str) -> Farm:
    stores, row = locate(load_settings(), name)
    if row is None or row.prefix != prefix:
        raise HerdmarkError(f"{name}: this worker cannot reach the farm's stores")
    return Farm(stores, row)


def _work(config: dict[str, Any]) -> None:
    torch.set_num_threads(max(1, int(config["cores"])))
    with _process_group():
        run.train(
            _opened(*config["farm"]), ray.get(config["job"][0]), lambda *step: config["steps"].put(step)
        )


@contextmanager
def _process_group() -> Iterator[None]:
    """On the node's own address. Ray's TorchTrainer would have torch listen on every interface."""
    host, rank, size = (
        ray.util.get_node_ip_address(),
        get_context().get_world_rank(),
        get_context().get_world_size(),
    )
    if host == "127.0.0.1":
        loopback = "lo0" if sys.platform == "darwin" else "lo"
        os.environ.update(GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback)
    with socket.create_server((host, 0)) as listener:
        address = broadcast_from_rank_zero(listener.getsockname())
        own = None if rank else listener.detach()
        store = distributed.TCPStore(  # type: ignore[attr-defined]
            address[0], address[1], size, rank == 0, master_listen_fd=own, use_libuv=False
        )
    distributed.init_process_group(
        "nccl" if torch.cuda.is_available() else "gloo", store=store, rank=rank, world_size=size
    )
    yield
    distributed.destroy_process_group()


@contextmanager
def _relayed(on_step: run.OnStep) -> Iterator[Queue]:
    """What workers put in the queue reaches `on_step` here."""
    steps = Queue(actor_options={"num_cpus": 0})

    def relay() -> None:
        for step in iter(steps.get, None):
            on_step(*step)

    (thread := Thread(target=relay, daemon=True)).start()
    try:
        yield steps
    finally:
        steps.put(None)
        thread.join()

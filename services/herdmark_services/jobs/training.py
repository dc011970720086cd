"""A training job on Ray Train, and a search over its recipe on Ray Tune. Both need a Ray to be running."""

import os
import random
import socket
import sys
from collections.abc import Callable, Iterator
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
from herdmark.training.recipe import Recipe

RESTARTS = 2  # of all workers, from the last checkpoint, after one has died
Report = Callable[..., None]
Trial = Callable[[dict[str, Any], Report], float]  # a whole run with these settings, and its merit


@dataclass(frozen=True)
class Cluster:
    workers: int
    folder: Path  # for Ray's own notes

    def train(self, work: Callable[[Report], object], on_step: Report) -> None:
        """Each worker does the `work`, and what it reports reaches `on_step` here."""
        cores, gpus = (ray.cluster_resources().get(kind, 0) for kind in ("CPU", "GPU"))
        each = {"CPU": min(8, cores // self.workers) or cores / self.workers - 0.01}
        with _relayed(on_step) as steps:
            trainer = DataParallelTrainer(
                _work,
                train_loop_config={
                    "work": [ray.put(work)],
                    "steps": steps,
                    "cores": each["CPU"],
                    "use_gpu": gpus >= self.workers,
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

    def search(self, recipe: Recipe, merit: Trial, on_step: Report) -> list[tuple[dict[str, Any], float]]:
        """Each trial's settings and merit, best first. A trial is a whole run, on one worker."""
        space = recipe.search
        grid = [dict(zip(space, values, strict=True)) for values in product(*space.values())]
        chosen = random.Random(recipe.seed).sample(grid, min(recipe.trials, len(grid)))

        def trial(config: dict[str, Any], merit: Trial, steps: Queue) -> None:
            tune.report({"merit": merit(config["settings"], lambda *step: steps.put(step))})

        resources = {"cpu": 1, "gpu": min(1, ray.cluster_resources().get("GPU", 0))}
        with _relayed(on_step) as steps:
            results = tune.Tuner(
                tune.with_resources(tune.with_parameters(trial, merit=merit, steps=steps), resources),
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


def _work(config: dict[str, Any]) -> None:
    if not config["use_gpu"]:  # Ray hides none from a worker that was given none, and NCCL shares none.
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    torch.set_num_threads(max(1, int(config["cores"])))
    with _process_group():
        ray.get(config["work"][0])(lambda *step: config["steps"].put(step))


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
def _relayed(on_step: Report) -> Iterator[Queue]:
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

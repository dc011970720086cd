"""The one training loop. In a process group, each worker takes a share of the batch."""

import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, distributed

from herdmark.errors import HerdmarkError
from herdmark.stores.objects import write_whole
from herdmark.training.lesson import Lesson
from herdmark.vision.backbone import best_device

WARM_UP = 0.08  # of the steps
OnStep = Callable[[int, float], None]  # how many are done, and the last one's loss


class Training:
    """A step follows from the seed and its own number, so a resumed run ends as an unbroken one does."""

    def __init__(self, lesson: Lesson) -> None:
        self.lesson, self.losses = lesson.to(best_device()), list[float]()
        self._learning = [parameter for parameter in lesson.parameters() if parameter.requires_grad]
        decay = lesson.recipe.weight_decay
        self._optimiser = (
            torch.optim.SGD(self._learning, momentum=0.9, weight_decay=decay, nesterov=True)
            if lesson.recipe.optimiser == "sgd"
            else torch.optim.AdamW(self._learning, weight_decay=decay, fused=True)
        )
        together = distributed.is_initialized()
        self.rank, self._workers = (
            (distributed.get_rank(), distributed.get_world_size()) if together else (0, 1)
        )

    def steps(self) -> Iterator[float]:
        """Trains the lesson's network in place, yielding each step's loss."""
        lesson, recipe = self.lesson, self.lesson.recipe
        for step in range(len(self.losses), recipe.steps):
            rng = np.random.default_rng([recipe.seed, step, self.rank, 1])
            torch.manual_seed(int(rng.integers(2**31)))
            if lesson.pauses_before(step):
                self._prepare(np.random.default_rng([recipe.seed, step, 0, 4]))
            self._optimiser.param_groups[0]["lr"] = recipe.learning_rate * _pace((step + 0.5) / recipe.steps)
            self._optimiser.zero_grad()
            loss = lesson.train().loss(math.ceil(recipe.batch / self._workers), rng)
            loss.backward()
            self.losses.append(self._shared(loss.detach()).item())
            if not math.isfinite(self.losses[-1]):
                raise HerdmarkError(f"training broke down at step {step + 1}; lower the learning_rate")
            self._optimiser.step()
            lesson.eval().stepped(step)
            if (tenths := 10 * (step + 1) // recipe.steps) > 10 * step // recipe.steps:
                lesson.review(tenths)
            yield self.losses[-1]
        lesson.eval()

    def finish(self, on_step: OnStep, keep: Callable[[bytes], None] | None = None) -> None:
        """Takes the remaining steps. The first worker reports each, and keeps a checkpoint now and then."""
        kept_at = time.monotonic()
        for loss in self.steps():
            if self.rank == 0:
                on_step(len(self.losses), loss)
                if keep and time.monotonic() > kept_at + self.lesson.recipe.checkpoint_s:
                    keep(self.checkpoint())
                    kept_at = time.monotonic()

    def finish_at(self, checkpoint: Path, on_step: OnStep) -> None:
        """Carries on from the file, if there is one, and keeps its checkpoints there, the last too."""
        if checkpoint.exists():
            self.resume(checkpoint.read_bytes())
        self.finish(on_step, lambda data: write_whole(checkpoint, data))
        write_whole(checkpoint, self.checkpoint())

    def checkpoint(self) -> bytes:
        tensors = {f"lesson/{name}": tensor for name, tensor in self.lesson.state_dict().items()}
        for number, state in self._optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{number}/{name}": tensor for name, tensor in state.items()}
        tensors["losses"] = torch.tensor(self.losses, dtype=torch.float64)
        # Copies, because a lesson may hold one layer under two names.
        return safetensors.torch.save({name: tensor.contiguous().clone() for name, tensor in tensors.items()})

    def resume(self, checkpoint: bytes) -> None:
        tensors, optimiser = safetensors.torch.load(checkpoint), self._optimiser.state_dict()
        self.losses = tensors.pop("losses").tolist()
        for key in [key for key in tensors if key.startswith("optimiser/")]:
            _, number, name = key.split("/")
            optimiser["state"].setdefault(int(number), {})[name] = tensors.pop(key)
        self._optimiser.load_state_dict(optimiser)
        self.lesson.load_state_dict({key.removeprefix("lesson/"): tensor for key, tensor in tensors.items()})

    def _prepare(self, rng: np.random.Generator) -> None:
        if self.rank == 0:
            self.lesson.prepare(rng)
        if self._workers > 1:
            for tensor in self.lesson.state_dict().values():
                distributed.broadcast(tensor, 0)

    def _shared(self, loss: Tensor) -> Tensor:
        """Averages the workers' gradients and batch-norm statistics, and returns their mean loss.

        DistributedDataParallel is not used: a lesson may run its network several times in a step, and the
        first worker's statistics would replace the others'.
        """
        if self._workers == 1:
            return loss
        for parameter in self._learning:
            parameter.grad = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
        parts = [loss, *(parameter.grad for parameter in self._learning if parameter.grad is not None)]
        parts += [buffer for name, buffer in self.lesson.named_buffers() if ".running_" in name]
        mean = torch.cat([part.flatten() for part in parts]) / self._workers
        distributed.all_reduce(mean)
        for part, values in zip(parts, mean.split([part.numel() for part in parts]), strict=True):
            part.copy_(values.view(part.shape))
        return loss


def _pace(done: float) -> float:
    return min(done / WARM_UP, (1 + math.cos(math.pi * max(0, done - WARM_UP) / (1 - WARM_UP))) / 2)

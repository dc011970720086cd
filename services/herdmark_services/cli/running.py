"""Training in this process or on Ray, with its progress shown."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stdout
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.progress import Progress

from herdmark_services.cli.terminal import notes

if TYPE_CHECKING:
    from herdmark.herd.farm import Farm
    from herdmark.stores.forms import Stores
    from herdmark.training.adaptation.run import Plan, Trainer
    from herdmark.training.loop import OnStep
    from herdmark.training.run import Job
    from herdmark_services.jobs.training import Cluster

Workers = Annotated[int | None, typer.Option(min=1, max=256, help="Train on Ray, with this many.")]
Tune = Annotated[bool, typer.Option("--tune", help="First search the recipe's space with Ray Tune.")]


def shown(bars: Progress, title: str, steps: int) -> "OnStep":
    task = bars.add_task(title, total=steps)

    def show(step: int, loss: float) -> None:
        bars.update(task, completed=step, description=f"{title}, loss {loss:.3f}")
        if not notes.is_terminal and step % max(1, steps // 20) == 0:
            left = next(each.time_remaining for each in bars.tasks if each.id == task) or 0
            notes.print(f"{title}. Step {step} of {steps}: loss {loss:.3f}, {left / 60:.0f} min left.")

    return show


@contextmanager
def searching(bars: Progress) -> Iterator["OnStep"]:
    task = bars.add_task("Searching", total=None)
    yield lambda *_: bars.advance(task)
    bars.update(task, total=1, completed=1)


@contextmanager
def cluster(workers: int) -> Iterator["Cluster"]:
    """The Ray at RAY_ADDRESS, or else one of this run's own."""
    from herdmark_services.common.private_ray import private_ray
    from herdmark_services.common.settings import load_settings

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(redirect_stdout(sys.stderr))
        if not os.environ.get("RAY_ADDRESS"):
            stack.enter_context(private_ray(load_settings().home, folder / "ray"))
        import ray

        from herdmark_services.jobs.training import Cluster

        if not ray.is_initialized():
            ray.init(log_to_driver=False)
        yield Cluster(workers, folder / "notes")


def trained(farm: "Farm", job: "Job", workers: int | None, search: bool, bars: Progress) -> None:
    from herdmark.herd import registry
    from herdmark.training import run
    from herdmark_services.common.farms import reopened

    there = partial(reopened, farm.name, farm.prefix)
    with cluster(workers or 1) if workers or search else nullcontext() as ray:
        if ray and search:
            with searching(bars) as on_step:
                trials = ray.search(job.recipe, lambda *trial: run.merit(there(), job, *trial), on_step)
            job = replace(job, recipe=job.recipe.tried(trials[0][0]))
            with farm.writing() as books:
                model = registry.numbered(books, job.number or 0)
                model.recipe = job.recipe.model_dump()
                model.trials = {str(tried): merit for tried, merit in trials}
        show = shown(bars, "Training", job.recipe.steps)
        if ray and workers:
            ray.train(lambda report: run.train(there(), job, report), show)
        else:
            run.train(farm, job, show)


@contextmanager
def adapting(on_platform: bool, workers: int | None, search: bool, bars: Progress) -> Iterator["Trainer"]:
    """Ray is started only when there is something to train."""
    from herdmark.herd import adaptations
    from herdmark.training.adaptation import run
    from herdmark_services.common.stores import stores_of

    on_stage = cache(lambda title, steps, _run: shown(bars, title, steps))

    def train(stores: "Stores", plan: "Plan") -> None:
        if search and not adaptations.of_run(stores, plan.run).trials:
            with searching(bars) as on_step:
                trials = ray().search(
                    plan.recipe, lambda *a: run.merit(stores_of(on_platform), plan, *a), on_step
                )
            plan = replace(plan, recipe=plan.recipe.tried(trials[0][0]))
            merits = {str(tried): merit for tried, merit in trials}
            adaptations.note(stores, plan.run, recipe=plan.recipe.model_dump(), trials=merits)

        def show(title: str, steps: int, *step: Any) -> None:
            on_stage(title, steps, plan.run)(*step)

        if workers or on_platform:
            ray().train(lambda report: run.train(stores_of(on_platform), plan, report), show)
        else:
            run.train(stores, plan, show)

    with ExitStack() as stack:
        ray = cache(lambda: stack.enter_context(cluster(workers or 1)))
        yield train

"""Speed and agreement on real video, and the simulated pen's student."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from herdmark.bench.speed.pipelines import CAMERA, FPS, Run, farm_with, ours, papers
from herdmark.bench.speed.stopwatch import apart
from herdmark.herd.farm import Farm
from herdmark.labels.taught import Agreement
from herdmark.pipeline.identify import sources_in
from herdmark.pipeline.local import LocalStages
from herdmark.sim.clip import Clip, two_visits
from herdmark.training.course import Tracker
from herdmark.training.frames import distillation
from herdmark.training.frames.scenes import rendered_scene
from herdmark.training.frames.teaching import labelled_by
from herdmark.training.recipe import Recipe
from herdmark.weights.teacher import default_teacher

Figures = dict[str, Any]


def on_real_video(taught_on: Path, measured_on: Path, recipe: Recipe, track: Tracker) -> Figures:
    with TemporaryDirectory() as scratch:
        farm = farm_with(Path(scratch), None)
        outcome = distilled(
            farm, LocalStages.of(farm, default_teacher().find), taught_on, distillation.FRAMES, recipe, track
        )
    runs: dict[str, tuple[Run, int]] = {}
    for name in track(["teacher", "paper", "every_frame", "tuned"], "Timing"):
        if name == "paper":
            runs[name] = apart(papers, measured_on, runs["teacher"][0].seen)
        else:
            runs[name] = apart(
                ours, measured_on, None if name == "teacher" else outcome.weights, name == "tuned"
            )
    teacher, paper, every_frame, tuned = (run for run, _ in runs.values())
    return {
        "speedup_over_paper": round(paper.frame_s / tuned.frame_s, 1),
        "speedup_every_frame": round(paper.frame_s / every_frame.frame_s, 1),
        "agreement_with_teacher": _agreement(tuned, teacher),
        "frames_by_student": sum(seen.by_student for seen in tuned.seen) / tuned.frames,
        "gate": {
            "passed": outcome.passed,
            "agreement": outcome.agreement,
            "behaviour": outcome.same_behaviour,
        },
        "paper_input": paper.sizes,
        "pipelines": {
            name: {
                "frames": run.frames,
                "ms_a_frame": round(1000 * run.frame_s, 1),
                "stages_ms": {stage: round(1000 * s / run.frames, 1) for stage, s in run.stages.items()},
                "memory_mb": memory,
                "agreement": _agreement(run, teacher) if run.seen else None,
            }
            for name, (run, memory) in runs.items()
        },
    }


def pens(seed: int) -> tuple[Clip, Clip]:
    """At 720p."""
    first, second = (replace(clip, seconds=30, fps=FPS, width=1280) for clip in two_visits(seed))
    return first, second


def student_of(clip: Clip, recipe: Recipe, track: Tracker) -> bytes:
    """From the true masks, since for its cost it does not matter who labelled the frames."""
    scenes = [rendered_scene(rendering) for rendering in clip.renderings()]
    with TemporaryDirectory() as scratch:
        return distillation.distil(
            farm_with(Path(scratch), None), CAMERA, recipe, scenes, track=track
        ).weights


def distilled(
    farm: Farm, teacher: LocalStages, video: Path, frames: int, recipe: Recipe, track: Tracker
) -> distillation.Outcome:
    scenes = labelled_by(teacher, sources_in([video]), None, frames, track)
    return distillation.distil(farm, CAMERA, recipe, scenes, track=track)


def _agreement(run: Run, teacher: Run) -> float:
    frames = zip(run.seen, teacher.seen, strict=True)
    return round(sum((Agreement.between(a.sure_boxes, b.sure_boxes) for a, b in frames), Agreement()).f1, 3)

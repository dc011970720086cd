"""How many cows are known again in a later video, on the teacher's path and on the student's."""

import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from herdmark.arrays import Picture
from herdmark.bench.speed.bench import Figures, distilled, pens
from herdmark.bench.speed.pipelines import FPS, farm_with
from herdmark.evaluation.against_truth import Pair, Recognition, paired, recognition
from herdmark.herd.farm import Farm
from herdmark.herd.sightings import sightings_in
from herdmark.pipeline.identify import Options, identify, sources_in
from herdmark.pipeline.local import LocalStages
from herdmark.pipeline.stages import perceive
from herdmark.sim.clip import Appearance, Clip, herd_of
from herdmark.stores.tables import Stream
from herdmark.training.course import Tracker
from herdmark.training.frames import distillation
from herdmark.training.recipe import Recipe
from herdmark.vision.detections import Detections
from herdmark.weights.teacher import default_teacher, remembering

COWS, VISITS = "abcdefg", 4


class Visit(NamedTuple):
    video: Path
    cows: set[str]
    truth: list[list[Appearance]]


class Remembered(LocalStages):
    """A video is read into several farms, and the teacher's three stages see it once."""

    def __init__(self, farm: Farm, taught: Callable[[Picture], Detections]) -> None:
        super().__init__(taught, farm.models, farm.objects.get)

    def pose(self, picture: Picture, detections: Detections) -> Detections:
        return detections

    def embed(self, detections: Detections) -> Detections:
        return detections


def on_simulated_video(seed: int, herds: int, recipe: Recipe, track: Tracker) -> Figures:
    """The student is taught in the same pen, on other cows."""
    pen, scores = pens(seed)[0], defaultdict[str, list[list[Recognition]]](list)
    with TemporaryDirectory() as scratch:
        pen.record(lessons := Path(scratch, "lessons.mp4"))
        farm = farm_with(Path(scratch), None)
        teacher = LocalStages.of(farm, default_teacher().find)
        student = distilled(farm, teacher, lessons, distillation.FRAMES, recipe, track).weights
        for herd in track(range(1, herds + 1), "Identifying herds"):
            visits = list(_visits(pen, np.random.default_rng([seed, herd]), Path(scratch)))
            taught = remembering(lambda picture: perceive(teacher, picture))
            for path, weights in (("teacher", None), ("student", student)):
                scores[path].append(list(_each_after_each(visits, weights, taught)))
    return {"identity_simulated": {path: _figures(each) for path, each in scores.items()}}


def _visits(pen: Clip, rng: np.random.Generator, folder: Path) -> Iterator[Visit]:
    """Each lacks another of the herd, who is a stranger to a farm that began with it."""
    herd = herd_of(list(COWS), rng)
    for absent in COWS[:VISITS]:
        cows, video = {name: cow for name, cow in herd.items() if name != absent}, folder / f"{absent}.mp4"
        yield Visit(video, set(cows), replace(pen, cows=cows, seed=int(rng.integers(10**6))).record(video))


def _each_after_each(
    visits: list[Visit], student: bytes | None, taught: Callable[[Picture], Detections]
) -> Iterator[Recognition]:
    def read(home: Path, visit: Visit) -> list[Pair]:
        farm, [source] = farm_with(home, student), sources_in([visit.video])
        list(identify(farm, Remembered(farm, taught), source, Options(FPS)))
        with farm.reading() as books:
            stream = books.session.get_one(Stream, source.stream_id)
            return list(paired(sightings_in(books, stream), visit.truth))

    with TemporaryDirectory() as scratch:
        homes = [Path(scratch, visit.video.stem) for visit in visits]
        firsts = list(map(read, homes, visits))
        for first, second in permutations(range(len(visits)), 2):
            later = read(shutil.copytree(homes[first], Path(scratch, f"{first}-{second}")), visits[second])
            yield recognition(firsts[first], later, visits[second].truth, visits[first].cows)


def _figures(herds: list[list[Recognition]]) -> Figures:
    def recognised(scores: list[Recognition]) -> float:
        return round(sum(s.recognised for s in scores) / sum(s.appearances for s in scores), 4)

    scores = [score for herd in herds for score in herd]
    return {
        "recognised": recognised(scores),
        "by_herd": list(map(recognised, herds)),
        "names_right": round(sum(s.right for s in scores) / max(1, sum(s.named for s in scores)), 4),
        "stranger_misnamed": sum(s.stranger_misnamed for s in scores),
    }

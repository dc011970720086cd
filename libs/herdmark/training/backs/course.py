"""Models for backs: trained on known pigs, and measured on others."""

from pathlib import Path

import numpy as np

from herdmark.coat.batches import Portrait
from herdmark.dorsal.back import Back
from herdmark.dorsal.network import BackNetwork
from herdmark.evaluation import herds
from herdmark.gallery.calibration import Calibration
from herdmark.pipeline.backs import Backs
from herdmark.pipeline.subject import Reader
from herdmark.training.backs.lessons import PairLesson
from herdmark.training.backs.pens import pen
from herdmark.training.herd_course import HerdCourse, trials
from herdmark.training.lesson import Lesson
from herdmark.vision.cutout import Cutout
from herdmark.vision.view import View

PIGS, PASSES = 30, 6
# Not weaners: on them noise lowers every score, which names nobody wrongly but would flatten the fit.
SCALES = (0.8, 0.85, 0.9, 1.0, 1.1, 1.2)


class BackCourse(HerdCourse):
    def cutouts_in(self, reader: Reader, path: Path) -> list[tuple[Cutout, View]]:
        assert isinstance(reader, Backs)
        subject = reader.subject(path)
        return [(each.cutout, each.view) for each in subject.frames] if subject else []

    def lesson(self, examples: list[Portrait]) -> Lesson:
        herd: dict[str, list[Back]] = {}
        for portrait in examples:
            herd.setdefault(portrait.animal, []).append(Back.of(portrait.cutout))
        return PairLesson(self.recipe, list(herd.values()))

    def calibrate(self, lesson: Lesson, examples: list[Portrait]) -> Calibration:
        """A few pigs may hold no two who are alike, so it trusts no more than simulated pen-mates allow."""
        assert isinstance(lesson, PairLesson)
        start = calibrated_on_pens(lesson.network, self.recipe.seed, scales=(1,))
        return trials(lesson.network, examples, start).calibrated(start)


def calibrated_on_pens(network: BackNetwork, seed: int, scales: tuple[float, ...] = SCALES) -> Calibration:
    rng, found = np.random.default_rng([seed, 0, 1]), []  # a stream that no training example draws from
    for scale in scales:
        herd = enumerate(pen(rng, PIGS, PASSES, scale))
        portraits = [Portrait(str(pig), back.cutout, View()) for pig, backs in herd for back in backs]
        found.append(vars(trials(network, portraits, None)).values())
    return herds.Trials(*map(np.concatenate, zip(*found, strict=True))).calibrated(None)

"""Models for backs: trained on known pigs, and measured on others."""

import numpy as np

from herdmark.coat.batches import Portrait
from herdmark.dorsal.back import Back
from herdmark.dorsal.network import BackNetwork
from herdmark.evaluation import herds
from herdmark.gallery.calibration import Calibration
from herdmark.training.backs.lessons import PairLesson
from herdmark.training.backs.pens import pen
from herdmark.training.herd_course import HerdCourse, trials
from herdmark.training.lesson import Lesson
from herdmark.vision.view import View

PIGS, PASSES = 30, 6
NAMING_EVIDENCE = 5.0  # about, in a pen of that size
# Not weaners: on them noise lowers every score, which names nobody wrongly but would flatten the fit.
SCALES = (0.8, 0.85, 0.9, 1.0, 1.1, 1.2)


class BackCourse(HerdCourse):
    def lesson(self, examples: list[Portrait]) -> Lesson:
        herd: dict[str, list[Back]] = {}
        for portrait in examples:
            herd.setdefault(portrait.animal, []).append(Back.of(portrait.cutout))
        return PairLesson(self.recipe, list(herd.values()))

    def calibrate(self, lesson: Lesson, examples: list[Portrait]) -> Calibration:
        """It trusts no more than simulated pen-mates allow.

        A few pigs may hold no two who are alike, and a pig's references may all be of one pass.
        """
        assert isinstance(lesson, PairLesson)
        start = calibrated_on_pens(lesson.network, self.recipe.seed, scales=(1,))
        own = trials(lesson.network, examples, start).calibrated(start)
        return max(own, start, key=lambda each: (NAMING_EVIDENCE - each.offset) / each.slope)


def calibrated_on_pens(network: BackNetwork, seed: int, scales: tuple[float, ...] = SCALES) -> Calibration:
    rng, found = np.random.default_rng([seed, 0, 1]), []  # a stream that no training example draws from
    for scale in scales:
        herd = enumerate(pen(rng, PIGS, PASSES, scale))
        portraits = [Portrait(str(pig), back.cutout, View()) for pig, backs in herd for back in backs]
        found.append(vars(trials(network, portraits, None)).values())
    return herds.Trials(*map(np.concatenate, zip(*found, strict=True))).calibrated(None)

"""Face and muzzle models: trained on known animals, and measured on others."""

import hashlib

import numpy as np

from herdmark.closeup.network import CloseUpNetwork
from herdmark.coat.batches import Portrait
from herdmark.gallery.calibration import Calibration
from herdmark.training.closeups.examples import SIMULATED
from herdmark.training.closeups.lessons import CloseUpLesson, close_up_lesson
from herdmark.training.herd_course import HerdCourse, trials
from herdmark.training.lesson import Lesson
from herdmark.vision.cutout import Cutout
from herdmark.vision.view import View

HERD, PICTURES = 60, 6
REALITY = 0.11  # by which two real animals score nearer than two simulated ones


class CloseUpCourse(HerdCourse):
    def spared(self, animals: list[str], wanted: int) -> list[str]:
        """Mostly the same ones as the herd grows, which last month's model has not learned either."""
        return sorted(animals, key=lambda a: hashlib.sha256(f"{self.recipe.seed} {a}".encode()).digest())[
            :wanted
        ]

    def lesson(self, examples: list[Portrait]) -> Lesson:
        return close_up_lesson(self.recipe, examples)

    def calibrate(self, lesson: Lesson, examples: list[Portrait]) -> Calibration:
        """A few animals may hold no two who look alike, so those it was trained on are in the gallery too."""
        assert isinstance(lesson, CloseUpLesson)
        asked = {portrait.animal for portrait in examples}
        others = [portrait for portrait in lesson.pool.one_of_each if portrait.animal not in asked][:HERD]
        return trials(lesson.network, examples + others, None).calibrated(None)


def calibrated_on_simulator(network: CloseUpNetwork, seed: int) -> Calibration:
    rng, portraits = np.random.default_rng([seed, 0, 1]), []
    for number in range(HERD):
        cow = SIMULATED[network.modality].random(rng)
        portraits += [Portrait(str(number), Cutout.whole(cow.close_up(rng)), View()) for _ in range(PICTURES)]
    fitted = trials(network, portraits, None).calibrated(None)
    return fitted.model_copy(update={"offset": round(fitted.offset - REALITY * fitted.slope, 2)})

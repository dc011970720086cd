"""The two stages of a run, on labels and then without, and the calibration of what comes of them."""

import math
import random
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch

from herdmark.adapt.domain import NONE, Domain, rows_by
from herdmark.adapt.views import view_of
from herdmark.arrays import Array
from herdmark.coat.network import TOO_PLAIN, FlatNetwork
from herdmark.errors import HerdmarkError
from herdmark.evaluation import herds
from herdmark.evaluation.tracks import Pairs, newest
from herdmark.gallery.calibration import Calibration
from herdmark.gallery.similarity import plainness
from herdmark.training.adaptation.joint import Joint
from herdmark.training.adaptation.lesson import AdaptLesson
from herdmark.training.adaptation.pictures import embedded
from herdmark.training.adaptation.recipe import AdaptRecipe
from herdmark.training.loop import Training
from herdmark.weights import default_weights
from herdmark.weights.networks import network_of, pack

MIN_ANIMALS = 5  # of the source: two to train on, and three to choose eps and to calibrate
SURELY_BLANK, MIN_BLANK = TOO_PLAIN + 0.03, 16  # a plainness; crops
MAX_VALIDATED, MAX_COMPARED = 100, 2000  # animals; crops


@dataclass(frozen=True)
class Source:
    training: Domain
    validation: Domain

    @classmethod
    def divided(cls, domain: Domain, recipe: AdaptRecipe, name: object = "the source") -> Self:
        able = [animal for animal, rows in rows_by(domain.animals).items() if len(rows) >= 2]
        require_source(len(able), name)
        count = min(max(herds.MIN_ANIMALS, round(recipe.held_out * len(able))), MAX_VALIDATED)
        held = np.isin(domain.animals, random.Random(recipe.seed).sample(able, count))
        return cls(domain.part(~held), domain.part(held))

    def trials(self, network: FlatNetwork, calibration: Calibration | None) -> herds.Trials:
        known = self.validation
        embeddings = embedded(network, known.pictures, known.upright)
        return herds.Trials.of(known.animals, list(map(view_of, known.views)), embeddings, calibration)


def require_source(animals: int, name: object) -> None:
    if animals < MIN_ANIMALS:
        raise HerdmarkError(
            f"{name}: a source needs {MIN_ANIMALS} animals with two pictures each, and this has {animals}"
        )


def on_labels(recipe: AdaptRecipe, start: Joint, source: Source, targets: Mapping[str, Domain]) -> Training:
    """On the source, and on the animals that people have confirmed in `targets`."""
    settings = {"steps": _steps(recipe.labelled_steps, recipe, targets)}
    settings |= {"round_steps": 4 * recipe.round_steps} if len(targets) <= recipe.targets_at_once else {}
    torch.manual_seed(recipe.seed)
    first = recipe.tried({"learning_rate": recipe.labelled_learning_rate, **settings})
    return Training(AdaptLesson(first, start, source.training, targets))


def without_labels(
    recipe: AdaptRecipe, start: Joint, source: Source, targets: Mapping[str, Domain], joining: bool = False
) -> Training:
    torch.manual_seed(recipe.seed)
    second = recipe.tried({"steps": _steps(recipe.steps, recipe, targets)})
    return Training(AdaptLesson(second, start, source.training, targets, source.validation, joining))


def result_of(training: Training) -> Joint:
    assert isinstance(training.lesson, AdaptLesson)
    return training.lesson.result()


def calibrated(joint: Joint, source: Source, **card: object) -> Joint:
    """On the source's validation animals. `card` is what else its card should now say."""
    network = joint.network()
    calibration = source.trials(network, joint.card.calibration).calibrated(joint.card.calibration)
    return replace(
        joint, weights=pack(network, joint.card.model_copy(update=card | {"calibration": calibration}))
    )


def for_domain(joint: Joint, name: str, domain: Domain) -> tuple[FlatNetwork, Calibration]:
    network, calibration = joint.network_for(name, domain), joint.card.calibration
    assert calibration, "it is calibrated before anybody gets it"
    recent = domain.part(np.argsort(domain.tracks, kind="stable")[-MAX_COMPARED:])
    embeddings = embedded(network, recent.pictures, recent.upright)
    if calibration.too_plain < 1:
        calibration = _as_wary_of_plain_coats(calibration, recent, embeddings)
    if (pairs := Pairs.in_domain(recent)).is_enough:
        calibration = pairs.cautious(embeddings, calibration)
    return network, calibration


def _as_wary_of_plain_coats(calibration: Calibration, domain: Domain, embeddings: Array) -> Calibration:
    """A black herd's own norms make a pattern of every gleam. What was blank must stay so."""
    by_default = embedded(network_of(default_weights("coat")), domain.pictures, domain.upright)
    blank = plainness(embeddings)[plainness(by_default) > SURELY_BLANK]
    if len(blank) < MIN_BLANK:
        return calibration
    return calibration.model_copy(
        update={"too_plain": min(calibration.too_plain, float(np.quantile(blank, 0.05)))}
    )


def divided_by_time(domain: Domain) -> tuple[Domain, Domain]:
    """For training, and its newest tracks."""
    held = np.isin(domain.tracks, newest(domain.tracks[domain.tracks != NONE].tolist()))
    return domain.part(~held), domain.part(held)


def _steps(each: int, recipe: AdaptRecipe, targets: Mapping[str, Domain]) -> int:
    if len(targets) <= recipe.targets_at_once:
        return each
    rounds = math.ceil(each / recipe.round_steps) * len(targets) / recipe.targets_at_once
    return math.ceil(rounds) * recipe.round_steps

"""The CUMDA paper's comparison: each method, from one source model and for as many steps, on each domain."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import permutations
from pathlib import Path

import numpy as np
import torch
from pydantic import BaseModel
from sklearn.metrics import average_precision_score

from herdmark.adapt.domain import Domain
from herdmark.bench.adaptation.sets import SETS, Pictures, Role, unlabelled
from herdmark.bench.edition import edition
from herdmark.coat.network import FlatNetwork
from herdmark.evaluation.herds import Showing
from herdmark.evaluation.tracks import Pairs
from herdmark.gallery.similarity import cosine
from herdmark.stores.objects import write_whole
from herdmark.training.adaptation import stages
from herdmark.training.adaptation.joint import Joint
from herdmark.training.adaptation.pictures import embedded
from herdmark.training.adaptation.recipe import AdaptRecipe
from herdmark.training.gate import Verdict
from herdmark.training.herd_gate import on_tracks
from herdmark.training.loop import OnStep, Training
from herdmark.weights.networks import pack

PARTS = ("source_guided", "domain_norms", "hypass", "tracks")
# Each has one part more than the one before. The last is given the true labels, to show the most there is.
ADAPTED = ("mmt", "source_guided", "dsbn", "cumda", "cumda_tracks", "labelled")
METHODS = ("direct", *ADAPTED)
HARMS = {"slightly harmed": 0.5, "harmed": 1.0}  # noise on each weight, against the spread of its layer
DOMAINS = 4  # that the recipe's steps are for. A set with fewer gets more steps, and so as many batches.
CLEAR = 0.02  # a difference in mAP on which the gate is expected to be right


class Score(BaseModel):
    map: float
    rank1: float
    tracks: Showing | None  # as the gate sees it


class Scores(BaseModel):
    by_domain: dict[str, Score]


class Row(BaseModel):
    data: str
    method: str
    domain: str
    role: Role
    map: float  # the mean over the seeds
    rank1: float
    map_by_seed: list[float]


class Agreement(BaseModel):
    """Of the gate with the true accuracy, over each ordered pair of a target's models that clearly differ."""

    better: int = 0
    better_passed: int = 0
    worse: int = 0
    worse_passed: int = 0
    harmed: int = 0
    harmed_passed: int = 0


class Bench:
    """One set of data. All that it works out is kept in `folder`, so that it carries on after a kill."""

    def __init__(
        self,
        data: str,
        recipe: AdaptRecipe,
        from_default: bool,
        real: Path,
        folder: Path,
        show: Callable[[str, int], OnStep],
    ) -> None:
        self.data, self.places = data, SETS[data]
        self._recipe, self._from_default, self._real, self._show = recipe, from_default, real, show
        self._pictures_folder = folder / edition(real) / data / f"{recipe.network}-{recipe.pictures_per_farm}"
        digest = hashlib.sha256(f"{recipe.model_dump_json()}{from_default}".encode()).hexdigest()
        self._folder = self._pictures_folder / digest[:12]

    @property
    def methods(self) -> tuple[str, ...]:
        return METHODS if self.data == "simulated" else METHODS[:-2]  # The real sets have no tracks.

    @cached_property
    def pictures(self) -> dict[str, Pictures]:
        return {
            name: Pictures.kept_in(self._pictures_folder, name, place, self._real, self._recipe)
            for name, place in self.places.items()
        }

    def rows(self, method: str, seeds: int) -> list[Row]:
        runs = [self.scores(method, seed) for seed in range(seeds)]
        return [
            Row(
                data=self.data,
                method=method,
                domain=name,
                role=place.role,
                map=round(np.mean([run[name].map for run in runs]), 4),
                rank1=round(np.mean([run[name].rank1 for run in runs]), 4),
                map_by_seed=[run[name].map for run in runs],
            )
            for name, place in self.places.items()
        ]

    def agreement(self, methods: list[str]) -> Agreement:
        result, runs = Agreement(), {method: self.scores(method, 0) for method in (*methods, *HARMS)}
        for name in self._targets():
            for live, new in permutations(runs, 2):
                before, after = runs[live][name], runs[new][name]
                if live in HARMS or not before.tracks or not after.tracks:
                    continue
                passed = Verdict(checks=[on_tracks("", before.tracks, after.tracks)]).passed
                if live == "direct" and new in HARMS:
                    result.harmed, result.harmed_passed = result.harmed + 1, result.harmed_passed + passed
                elif new not in HARMS and after.map > before.map + CLEAR:
                    result.better, result.better_passed = result.better + 1, result.better_passed + passed
                elif new not in HARMS and after.map < before.map - CLEAR:
                    result.worse, result.worse_passed = result.worse + 1, result.worse_passed + passed
        return result

    def scores(self, method: str, seed: int) -> dict[str, Score]:
        if not (path := self._folder / f"{method}-{seed}.json").exists():
            joint = self.model(method, seed)
            scores = Scores(by_domain={name: self._score(joint, name) for name in self.places})
            write_whole(path, scores.model_dump_json().encode())
        return Scores.model_validate_json(path.read_bytes()).by_domain

    def model(self, method: str, seed: int) -> Joint:
        if not (path := self._folder / f"{method}-{seed}.safetensors").exists():
            write_whole(path, self._made(method, seed, path.with_suffix(".checkpoint")).pack())
            path.with_suffix(".checkpoint").unlink(missing_ok=True)
        return Joint.unpack(path.read_bytes())

    def _made(self, method: str, seed: int, checkpoint: Path) -> Joint:
        recipe = self._recipe.tried({"seed": self._recipe.seed + seed})
        source = stages.Source.divided(next(iter(self.pictures.values())).training, recipe)
        if method in HARMS:
            return harmed(self.model("direct", seed), HARMS[method])
        if method == "direct" and self._from_default:
            return Joint.first(recipe)
        if method == "direct":
            torch.manual_seed(recipe.seed)
            training = stages.on_labels(recipe, Joint.from_imagenet(recipe), source, {})
        else:
            parts = {part: number < ADAPTED.index(method) for number, part in enumerate(PARTS)}
            targets = {name: self._training(name, method == "labelled") for name in self._targets()}
            steps = recipe.steps * DOMAINS // (1 + len(targets))
            recipe, start = recipe.tried(parts | {"steps": steps}), self.model("direct", seed)
            training = stages.without_labels(recipe, start, source, targets)
        self._train(training, f"{self.data}, {method}, seed {seed}", checkpoint)
        return stages.calibrated(stages.result_of(training), source)

    def _train(self, training: Training, title: str, checkpoint: Path) -> None:
        training.finish_at(checkpoint, self._show(title, training.lesson.recipe.steps))

    def _targets(self) -> list[str]:
        return [name for name, place in self.places.items() if place.role == "target"]

    def _training(self, name: str, with_labels: bool = False) -> Domain:
        whole = self.pictures[name].training
        return stages.divided_by_time(whole if with_labels else unlabelled(whole))[0]

    def _score(self, joint: Joint, name: str) -> Score:
        pictures, role = self.pictures[name], self.places[name].role
        if role == "source":
            return scored(joint.network(), pictures)
        network, calibration = stages.for_domain(joint, name, self._training(name))
        score, held = scored(network, pictures), stages.divided_by_time(pictures.training)[1]
        if (pairs := Pairs.in_domain(held)).is_enough:
            score.tracks = pairs.showing(embedded(network, held.pictures, held.upright), calibration)
        return score


def scored(network: FlatNetwork, pictures: Pictures) -> Score:
    """By the cosine alone, with no re-ranking, as in the paper."""
    known, asked = pictures.references, pictures.queries
    references, queries = (embedded(network, some.pictures, some.upright) for some in (known, asked))
    alike, own = cosine(queries, references[:, 0]), asked.animals[:, None] == known.animals
    precision = np.mean(list(map(average_precision_score, own, alike)))
    first = own[np.arange(len(own)), alike.argmax(1)].mean()
    return Score(map=round(precision, 4), rank1=round(first, 4), tracks=None)


@torch.no_grad()
def harmed(joint: Joint, noise: float) -> Joint:
    network, generator = joint.network().cpu(), torch.Generator().manual_seed(0)
    for weights in (parameter for parameter in network.parameters() if parameter.ndim == 4):
        weights.add_(noise * weights.std() * torch.randn(weights.shape, generator=generator))
    return replace(joint, weights=pack(network, joint.card))

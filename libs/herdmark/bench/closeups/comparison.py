"""The CCoMAML paper's comparison: each method from one start, for as many tasks, and on the same episodes."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from pydantic import BaseModel, TypeAdapter
from torch import Tensor

from herdmark.bench.closeups.episodes import Episode, Herd
from herdmark.bench.edition import edition
from herdmark.closeup import meta
from herdmark.coat.batches import Portrait
from herdmark.modalities import CloseUp
from herdmark.stores.objects import write_whole
from herdmark.training.closeups.examples import Pool
from herdmark.training.closeups.lessons import CloseUpLesson, TaskLesson, close_up_lesson
from herdmark.training.loop import OnStep, Training
from herdmark.training.recipe import Recipe, read_recipe
from herdmark.vision.cutout import Cutout
from herdmark.vision.view import View

WAYS, SHOTS = (5, 10, 15), (1, 5)
MUZZLES = "simulated_muzzles"
SETS = {  # what is trained on, and what is tested on
    "face_holstein": ("face_holstein", "face_holstein"),
    "face_cattely_from_holstein": ("face_holstein", "face_cattely"),
    "face_cattely": ("face_cattely", "face_cattely"),
    "face_holstein_from_cattely": ("face_cattely", "face_holstein"),
    MUZZLES: (MUZZLES, MUZZLES),
}


class Method(NamedTuple):
    settings: dict[str, object] | None  # that differ from the CCoMAML recipe; None for the product's own
    adapts: bool = False  # in an episode. If not, a query is of the nearest prototype.
    is_trained: bool = True


METHODS = {
    "metric": Method({"method": "metric"}),
    "protonet": Method({"method": "protonet"}),
    **{name: Method({"method": name}, adapts=True) for name in ("anil", "maml", "cml", "ccomaml")},
    "ccomaml_gamma_0": Method({"method": "ccomaml", "gamma": 0}, adapts=True),
    "ccomaml_served": Method({"method": "ccomaml"}),
    "default": Method(None, is_trained=False),
    "compact": Method(None),
}


class Row(BaseModel):
    data: str
    method: str
    ways: int
    shots: int
    accuracy: float  # in percent
    ci95: float  # over the episodes


class Bench:
    """All that it works out is kept in `folder`, so that it carries on after a kill."""

    def __init__(
        self,
        changes: dict[str, str],
        episodes: int,
        real: Path,
        folder: Path,
        show: Callable[[str, int], OnStep],
    ) -> None:
        self._changes, self._episodes, self._real, self._show = changes, episodes, real, show
        self._folder = folder / edition(real) / "fewshot"
        self._pools: dict[tuple[str, str], Pool] = {}
        self._seen: dict[tuple[str, str], list[Tensor]] = {}
        self._tested = cache(
            lambda name: Herd.of_simulated_muzzles() if name == MUZZLES else Herd.read(real / name, "test")
        )

    def rows(self, data: str, name: str) -> list[Row]:
        (trained_on, tested_on), method = SETS[data], METHODS[name]
        modality: CloseUp = "muzzle" if data == MUZZLES else "face"
        if method.settings is None:
            steps = read_recipe(f"{modality}-ccomaml", self._changes).steps
            recipe = read_recipe(modality).tried({"steps": steps})
        else:
            recipe = read_recipe(f"{modality}-ccomaml", self._changes).tried(method.settings)
        digest = hashlib.sha256(recipe.model_dump_json().encode()).hexdigest()[:12]
        path, rows = self._folder / f"{data}-{name}-{digest}-{self._episodes}.json", TypeAdapter(list[Row])
        if not path.exists():
            lesson = self._lesson(recipe, trained_on)
            if method.is_trained:
                self._train(lesson, f"{trained_on}, {name}", self._folder / f"{trained_on}-{digest}")
            scores = self._scores(lesson.eval(), tested_on, method.adapts)
            write_whole(path, rows.dump_json([Row(data=data, method=name, **score) for score in scores]))
        return rows.validate_json(path.read_bytes())

    def _lesson(self, recipe: Recipe, trained_on: str) -> CloseUpLesson:
        torch.manual_seed(recipe.seed)
        if pool := self._pools.get((trained_on, recipe.network)):
            return close_up_lesson(recipe, pool)
        herd = None if trained_on == MUZZLES else Herd.read(self._real / trained_on, "train")
        known = zip(herd.animals, herd.pictures, strict=True) if herd else []
        lesson = close_up_lesson(recipe, [Portrait(str(a), Cutout.whole(p), View()) for a, p in known])
        self._pools[trained_on, recipe.network] = lesson.pool
        return lesson

    def _train(self, lesson: CloseUpLesson, title: str, checkpoint: Path) -> None:
        Training(lesson).finish_at(checkpoint, self._show(title, lesson.recipe.steps))

    def _scores(self, lesson: CloseUpLesson, tested_on: str, adapts: bool) -> list[dict[str, float]]:
        herd, network, scores = self._tested(tested_on), lesson.network, []
        if lesson.recipe.network == "compact" and not adapts:
            seen, vectors = [], torch.tensor(network.embed_pictures(herd.pictures)[:, 0, :-1])
        else:
            with torch.no_grad():
                vectors = network(*(seen := self._seen_by(lesson, tested_on))).vectors
        for ways, shots in product(WAYS, SHOTS):
            episodes = herd.episodes(ways, shots, self._episodes)
            if right := [_share_right(lesson if adapts else None, seen, vectors, e) for e in episodes]:
                mean, ci95 = 100 * np.mean(right), 196 * np.std(right) / np.sqrt(len(right))
                scores.append(
                    {"ways": ways, "shots": shots, "accuracy": round(mean, 2), "ci95": round(ci95, 2)}
                )
        return scores

    def _seen_by(self, lesson: CloseUpLesson, tested_on: str) -> list[Tensor]:
        if (key := (tested_on, lesson.recipe.network)) not in self._seen:
            pictures = self._tested(tested_on).pictures
            parts = (lesson.network.look_at(pictures[n : n + 32]) for n in range(0, len(pictures), 32))
            self._seen[key] = list(map(torch.cat, zip(*parts, strict=True)))
        return self._seen[key]


def _share_right(
    adapting: CloseUpLesson | None, seen: list[Tensor], vectors: Tensor, episode: Episode
) -> float:
    support, known, queries, asked = (torch.tensor(part, device=vectors.device) for part in episode)
    if isinstance(adapting, TaskLesson):
        task = meta.Task([s[support] for s in seen], known, [s[queries] for s in seen], asked, known.unique())
        logits, _ = adapting.learner.adapted(task, replace(adapting.loop, second_order=False))
    else:
        logits = meta.prototype_logits(vectors[support], known, vectors[queries])
    return float((logits.argmax(1) == asked).float().mean())

"""Coat models: trained on known animals, and measured on others."""

import random
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import numpy as np
from sqlalchemy import select

from herdmark.arrays import Array
from herdmark.coat.batches import Portrait
from herdmark.coat.network import TOO_PLAIN
from herdmark.errors import HerdmarkError
from herdmark.evaluation import herds
from herdmark.evaluation.dataset import pictures_in
from herdmark.frames.picture import Still
from herdmark.gallery.calibration import Calibration
from herdmark.herd import galleries, log
from herdmark.herd.farm import Farm
from herdmark.pipeline.photographs import Photographs
from herdmark.stores.codecs import unpack_cutout
from herdmark.stores.objects import MissingObjectError
from herdmark.stores.tables import Crop, Reference, Track
from herdmark.training.coat_tuning import CompactCoatLesson, PaperCoatLesson
from herdmark.training.course import Course
from herdmark.training.gate import KEPT_SHARE, Check
from herdmark.training.lesson import Lesson
from herdmark.weights import calibration_of, default_weights
from herdmark.weights.networks import network_of
from herdmark.weights.teacher import default_teacher

Item = TypeVar("Item")
MAX_PICTURES = 50_000  # about 10 GB
EVIDENCE_ANIMALS, EVIDENCE_PICTURES = 200, 20
MOST_STRANGERS = 0.05
START_ANIMALS = 4  # as many as the starting weights' calibration counts for


class CoatCourse(Course[Portrait]):
    needs = f"{herds.MIN_ANIMALS} animals with {herds.MIN_PICTURES} pictures each, held out or enrolled"

    def read(self, farm: Farm, data: Path | None) -> tuple[list[Portrait], list[Portrait]]:
        portraits = self._from_files(farm, data, "train") if data else self._from_farm(farm)
        _require_two(Counter(portrait.animal for portrait in portraits), data or farm.name)
        return self.divided(portraits)

    def read_evidence(self, farm: Farm, path: Path) -> list[Portrait]:
        return self._from_files(farm, path, "all")

    def farms_evidence(self, farm: Farm) -> list[Portrait]:
        with farm.reading() as books:
            rows: dict[str, list[Reference | Crop]] = {}
            for row in galleries.active_references(books):
                rows.setdefault(str(row.animal_id), []).append(row)
        chosen = _sample(sorted(rows), EVIDENCE_ANIMALS)
        return [
            _portrait(farm, animal, row)
            for animal in chosen
            for row in _sample(rows[animal], EVIDENCE_PICTURES)
        ]

    def divided(self, examples: list[Portrait]) -> tuple[list[Portrait], list[Portrait]]:
        """By animal. None is held out of a herd too small to spare enough."""
        counts = Counter(portrait.animal for portrait in examples)
        able = sorted(animal for animal, count in counts.items() if count >= herds.MIN_PICTURES)
        wanted = min(max(herds.MIN_ANIMALS, round(self.recipe.held_out * len(able))), EVIDENCE_ANIMALS)
        held = set(random.Random(self.recipe.seed).sample(able, wanted)) if len(able) >= wanted + 2 else set()
        return [p for p in examples if p.animal not in held], [p for p in examples if p.animal in held]

    def fingerprint(self, example: Portrait) -> tuple[bytes, bytes]:
        return example.cutout.picture.tobytes(), example.animal.encode()

    def is_enough(self, evidence: list[Portrait]) -> bool:
        return herds.is_enough(evidence)

    def lesson(self, examples: list[Portrait]) -> Lesson:
        return (PaperCoatLesson if self.recipe.network == "paper" else CompactCoatLesson)(
            self.recipe, examples
        )

    def calibrate(self, lesson: Lesson, examples: list[Portrait]) -> Calibration:
        assert isinstance(lesson, PaperCoatLesson | CompactCoatLesson)
        embeddings = lesson.network.embed([portrait.cutout for portrait in examples])
        scores, own, patterned = herds.trials(
            examples, embeddings, Calibration(slope=1, offset=0, too_plain=TOO_PLAIN)
        )
        kept = patterned | ~patterned.any()
        fitted = herds.calibrated(scores[kept], own[kept], TOO_PLAIN)
        if isinstance(lesson, PaperCoatLesson):
            return fitted
        # A handful of animals may hold no two that look alike, and the fit would then be far too trusting.
        start, share = calibration_of(default_weights("coat")), own.shape[1] / (own.shape[1] + START_ANIMALS)
        slope, offset = share * np.array([fitted.slope, fitted.offset]) + (1 - share) * np.array(
            [start.slope, start.offset]
        )
        return Calibration(slope=round(slope, 2), offset=round(offset, 2), too_plain=TOO_PLAIN)

    def merit(self, farm: Farm, weights: bytes, evidence: list[Portrait]) -> float:
        return herds.merit(*_trials(weights, evidence))

    def check(self, farm: Farm, weights: bytes, name: str, evidence: list[Portrait]) -> Check:
        models = (farm.weights("coat"), weights)
        tried = [_trials(model, evidence) for model in models]
        (named_before, strangers_before), (named, strangers) = (
            herds.named(*trials, calibration_of(model)) for trials, model in zip(tried, models, strict=True)
        )
        veto = None
        if strangers > max(MOST_STRANGERS, strangers_before):
            veto = f"it names {strangers:.0%} of strangers"
        elif named < KEPT_SHARE * named_before or not named:
            veto = f"it is sure enough to name only {named:.0%}"
        live, new = (herds.merit(*trials) for trials in tried)
        return Check(evidence=name, measure="the share named correctly", live=live, new=new, veto=veto)

    def _from_files(self, farm: Farm, data: Path, split: str) -> list[Portrait]:
        pictures = pictures_in(data, split)
        _require_two(Counter({animal: len(paths) for animal, paths in pictures.items()}), data)
        for path in self.track([path for paths in pictures.values() for path in paths], "Checking"):
            Still(path)
        chosen = [
            (a, path)
            for a, paths in pictures.items()
            for path in _sample(paths, self.recipe.pictures_per_animal)
        ]
        _require_few(len(chosen), data)
        photographs = Photographs(default_teacher(), farm.weights)
        subjects = ((animal, photographs.subject(path)) for animal, path in self.track(chosen, "Cutting out"))
        return [Portrait(animal, subject.cutout, subject.view) for animal, subject in subjects if subject]

    def _from_farm(self, farm: Farm) -> list[Portrait]:
        """Of the animals that people have numbered: their references, and crops of their sure tracks."""
        with farm.reading() as books:
            names = {
                animal: label.name for animal, label in log.labels(books).items() if not label.provisional
            }
            chosen = []
            for animal, name in sorted(names.items()):
                crops = (
                    select(Crop).join(Track).where(Track.animal_id == animal, Track.teaches).order_by(Crop.id)
                )
                rows = [*galleries.active_references(books, animal), *books.session.scalars(crops)]
                chosen += [(name, row) for row in _sample(rows, self.recipe.pictures_per_animal)]
        _require_few(len(chosen), farm.name)
        portraits = []
        for name, row in self.track(chosen, "Fetching"):
            with suppress(MissingObjectError):  # The oldest crops are being pruned.
                portraits.append(_portrait(farm, name, row))
        return portraits


def _trials(weights: bytes, portraits: list[Portrait]) -> tuple[Array, Array, Array]:
    embeddings = network_of(weights).embed([portrait.cutout for portrait in portraits])
    return herds.trials(portraits, embeddings, calibration_of(weights))


def _portrait(farm: Farm, animal: str, row: Reference | Crop) -> Portrait:
    return Portrait(animal, unpack_cutout(farm.objects.get(row.cutout)), galleries.view_of(row))


def _sample(items: list[Item], most: int) -> list[Item]:
    """Evenly spaced, because neighbours are often near-copies."""
    return [items[n] for n in np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]


def _require_two(pictures: Counter[str], source: Path | str) -> None:
    if (animals := sum(count >= 2 for count in pictures.values())) < 2:
        raise HerdmarkError(
            f"{source}: training needs two numbered animals with two pictures each, and this has {animals}"
        )


def _require_few(pictures: int, source: Path | str) -> None:
    if pictures > MAX_PICTURES:
        raise HerdmarkError(f"{source}: past the limit of {MAX_PICTURES} pictures; lower pictures_per_animal")

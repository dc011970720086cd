"""Coat models: trained on known animals, and measured on others."""

import random
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import select

from herdmark.adapt.domain import Glimpse
from herdmark.coat.batches import Portrait
from herdmark.errors import HerdmarkError
from herdmark.evaluation import herds
from herdmark.evaluation.dataset import pictures_in
from herdmark.evaluation.tracks import Pairs
from herdmark.frames.picture import Still
from herdmark.gallery.calibration import Calibration
from herdmark.herd import galleries, log
from herdmark.herd.farm import Farm
from herdmark.pipeline.photographs import Photographs
from herdmark.stores.codecs import unpack_cutout
from herdmark.stores.objects import MissingObjectError
from herdmark.stores.tables import Crop, Reference, Track
from herdmark.training.coat_gate import on_animals, on_tracks
from herdmark.training.coat_tuning import CompactCoatLesson, PaperCoatLesson
from herdmark.training.course import TRACKS, Course, evenly
from herdmark.training.farm_glimpses import EVIDENCE_ANIMALS, confirmed_references, fetched, newest_tracks
from herdmark.training.gate import Check
from herdmark.training.lesson import Lesson
from herdmark.weights import calibration_of, default_weights
from herdmark.weights.networks import network_of
from herdmark.weights.teacher import default_teacher

MAX_PICTURES = 50_000  # about 10 GB
CONFIRMED = "the farm's confirmed references"


class CoatCourse(Course[Portrait]):
    needs = f"{herds.MIN_ANIMALS} numbered animals with {herds.MIN_PICTURES} unseen pictures each"

    def read(self, farm: Farm, data: Path | None) -> tuple[list[Portrait], list[Portrait]]:
        portraits = self._from_files(farm, data, "train") if data else self._from_farm(farm)
        _require_two(Counter(portrait.animal for portrait in portraits), data or farm.name)
        return self.divided(portraits)

    def read_evidence(self, farm: Farm, path: Path) -> list[Portrait]:
        return self._from_files(farm, path, "all")

    def farms_evidence(self, farm: Farm) -> dict[str, list[Portrait]]:
        with farm.reading() as books:
            stored = {CONFIRMED: confirmed_references(books), TRACKS: newest_tracks(books)}
        return {name: list(fetched(farm, some)) for name, some in stored.items()}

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
        return pairs.is_enough if (pairs := _pairs(evidence)) else herds.is_enough(evidence)

    def lesson(self, examples: list[Portrait]) -> Lesson:
        return (PaperCoatLesson if self.recipe.network == "paper" else CompactCoatLesson)(
            self.recipe, examples
        )

    def calibrate(self, lesson: Lesson, examples: list[Portrait]) -> Calibration:
        assert isinstance(lesson, PaperCoatLesson | CompactCoatLesson)
        start = calibration_of(default_weights("coat")) if isinstance(lesson, CompactCoatLesson) else None
        return _trials(lesson.network, examples, start).calibrated(start)

    def merit(self, farm: Farm, weights: bytes, evidence: list[Portrait]) -> float:
        return _trials(network_of(weights), evidence, calibration_of(weights)).merit

    def check(self, farm: Farm, weights: bytes, name: str, evidence: list[Portrait]) -> Check:
        models = [(network_of(model), calibration_of(model)) for model in (farm.weights("coat"), weights)]
        if pairs := _pairs(evidence):
            cutouts = [glimpse.cutout for glimpse in evidence]
            return on_tracks(name, *(pairs.showing(network.embed(cutouts), own) for network, own in models))
        return on_animals(name, *(_trials(network, evidence, own).showing(own) for network, own in models))

    def _from_files(self, farm: Farm, data: Path, split: str) -> list[Portrait]:
        pictures = pictures_in(data, split)
        _require_two(Counter({animal: len(paths) for animal, paths in pictures.items()}), data)
        for path in self.track([path for paths in pictures.values() for path in paths], "Checking"):
            Still(path)
        chosen = [
            (a, path)
            for a, paths in pictures.items()
            for path in evenly(paths, self.recipe.pictures_per_animal)
        ]
        _require_few(len(chosen), data)
        photographs = Photographs(default_teacher(), farm.weights)
        cut = ((animal, photographs.cut_out(path)) for animal, path in self.track(chosen, "Cutting out"))
        return [Portrait(animal, *found) for animal, found in cut if found]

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
                chosen += [(name, row) for row in evenly(rows, self.recipe.pictures_per_animal)]
        _require_few(len(chosen), farm.name)
        portraits = []
        for name, row in self.track(chosen, "Fetching"):
            with suppress(MissingObjectError):  # The oldest crops are being pruned.
                portraits.append(_portrait(farm, name, row))
        return portraits


def _trials(network: Any, portraits: list[Portrait], calibration: Calibration | None) -> herds.Trials:
    animals, views = np.array([p.animal for p in portraits]), [p.view for p in portraits]
    return herds.Trials.of(animals, views, network.embed([p.cutout for p in portraits]), calibration)


def _pairs(evidence: list[Portrait]) -> Pairs | None:
    """If it is of tracks, and not of known animals."""
    glimpses = [each for each in evidence if isinstance(each, Glimpse) and not each.animal]
    return Pairs.of(glimpses) if glimpses else None


def _portrait(farm: Farm, animal: str, row: Reference | Crop) -> Portrait:
    return Portrait(animal, unpack_cutout(farm.objects.get(row.cutout)), galleries.view_of(row))


def _require_two(pictures: Counter[str], source: Path | str) -> None:
    if (animals := sum(count >= 2 for count in pictures.values())) < 2:
        raise HerdmarkError(
            f"{source}: training needs two numbered animals with two pictures each, and this has {animals}"
        )


def _require_few(pictures: int, source: Path | str) -> None:
    if pictures > MAX_PICTURES:
        raise HerdmarkError(f"{source}: past the limit of {MAX_PICTURES} pictures; lower pictures_per_animal")

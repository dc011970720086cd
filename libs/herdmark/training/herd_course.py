"""Models that tell animals apart: trained on known animals, and measured on others."""

import random
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numpy as np

from herdmark.coat.batches import Portrait
from herdmark.errors import HerdmarkError
from herdmark.evaluation import herds
from herdmark.evaluation.dataset import pictures_in
from herdmark.frames.depth_files import require_readable
from herdmark.gallery.calibration import Calibration
from herdmark.herd import galleries, log
from herdmark.herd.farm import Books, Farm
from herdmark.modalities import Modality
from herdmark.pipeline.readers import local_reader
from herdmark.stores.codecs import unpack_cutout
from herdmark.stores.objects import MissingObjectError
from herdmark.stores.tables import Crop, Reference
from herdmark.training.coats.farm_glimpses import EVIDENCE_ANIMALS, confirmed_references, fetched
from herdmark.training.course import Course, evenly
from herdmark.training.gate import Check
from herdmark.training.herd_gate import on_animals
from herdmark.weights import calibration_of
from herdmark.weights.networks import network_of

MAX_PICTURES = 50_000  # about 10 GB
CONFIRMED = "the farm's confirmed references"


class HerdCourse(Course[Portrait]):
    needs = f"{herds.MIN_ANIMALS} numbered animals with {herds.MIN_PICTURES} unseen pictures each"

    @property
    def modality(self) -> Modality:
        return cast(Modality, self.recipe.family)

    def read(self, farm: Farm, data: Path | None) -> tuple[list[Portrait], list[Portrait]]:
        farm.adopt(self.modality)
        portraits = self._from_files(farm, data, "train") if data else self._from_farm(farm)
        _require_two(Counter(portrait.animal for portrait in portraits), data or farm.name)
        return self.divided(portraits)

    def read_evidence(self, farm: Farm, path: Path) -> list[Portrait]:
        return self._from_files(farm, path, "all")

    def farms_evidence(self, farm: Farm) -> dict[str, list[Portrait]]:
        with farm.reading() as books:
            stored = confirmed_references(books, self.modality)
        return {CONFIRMED: list(fetched(farm, stored))}

    def divided(self, examples: list[Portrait]) -> tuple[list[Portrait], list[Portrait]]:
        """By animal. None is held out of a herd too small to spare enough."""
        counts = Counter(portrait.animal for portrait in examples)
        able = sorted(animal for animal, count in counts.items() if count >= herds.MIN_PICTURES)
        wanted = min(max(herds.MIN_ANIMALS, round(self.recipe.held_out * len(able))), EVIDENCE_ANIMALS)
        held = set(self.spared(able, wanted)) if len(able) >= wanted + 2 else set()
        return [p for p in examples if p.animal not in held], [p for p in examples if p.animal in held]

    def spared(self, animals: list[str], wanted: int) -> list[str]:
        return random.Random(self.recipe.seed).sample(animals, wanted)

    def kept_of(self, books: Books, animal: int) -> list[Reference | Crop]:
        return [*galleries.active_references(books, animal, self.modality)]

    def is_enough(self, evidence: list[Portrait]) -> bool:
        return herds.is_enough(evidence)

    def fingerprint(self, example: Portrait) -> tuple[bytes, bytes]:
        return example.cutout.picture.tobytes(), example.animal.encode()

    def merit(self, farm: Farm, weights: bytes, evidence: list[Portrait]) -> float:
        return trials(network_of(weights), evidence, calibration_of(weights)).merit

    def check(self, farm: Farm, weights: bytes, name: str, evidence: list[Portrait]) -> Check:
        models = [
            (network_of(model), calibration_of(model)) for model in (farm.weights(self.modality), weights)
        ]
        return on_animals(name, *(trials(network, evidence, own).showing(own) for network, own in models))

    def _from_files(self, farm: Farm, data: Path, split: str) -> list[Portrait]:
        pictures = pictures_in(data, split, self.modality)
        _require_two(Counter({animal: len(paths) for animal, paths in pictures.items()}), data)
        for path in self.track([path for paths in pictures.values() for path in paths], "Checking"):
            require_readable(path, self.modality)
        chosen = [
            (a, path)
            for a, paths in pictures.items()
            for path in evenly(paths, self.recipe.pictures_per_animal)
        ]
        _require_few(len(chosen), data)
        reader = local_reader(self.modality, farm.weights)
        cut = ((animal, reader.cut_out(path)) for animal, path in self.track(chosen, "Cutting out"))
        return [Portrait(animal, *found) for animal, found in cut if found]

    def _from_farm(self, farm: Farm) -> list[Portrait]:
        """Of the animals that people have numbered."""
        with farm.reading() as books:
            names = {
                animal: label.name for animal, label in log.labels(books).items() if not label.provisional
            }
            chosen = []
            for animal, name in sorted(names.items()):
                rows = self.kept_of(books, animal)
                chosen += [(name, row) for row in evenly(rows, self.recipe.pictures_per_animal)]
        _require_few(len(chosen), farm.name)
        portraits = []
        for name, row in self.track(chosen, "Fetching"):
            with suppress(MissingObjectError):  # The oldest crops are being pruned.
                portraits.append(_portrait(farm, name, row))
        return portraits


def trials(network: Any, portraits: list[Portrait], calibration: Calibration | None) -> herds.Trials:
    animals, views = np.array([p.animal for p in portraits]), [p.view for p in portraits]
    return herds.Trials.of(animals, views, network.embed([p.cutout for p in portraits]), calibration)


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

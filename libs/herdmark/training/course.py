"""What differs between model families on the way from data to a verdict."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from herdmark.adapt.domain import mark_of
from herdmark.gallery.calibration import Calibration
from herdmark.herd.farm import Farm
from herdmark.training.gate import Check
from herdmark.training.lesson import Lesson
from herdmark.training.recipe import Recipe

Example = TypeVar("Example")
Tracker = Callable[[Sequence[Any], str], Iterable[Any]]  # shows how far through the items it is
TRACKS = "the farm's newest tracks"  # the one kind of evidence that has no labels


def untracked(items: Sequence[Any], _: str) -> Iterable[Any]:
    return items


def evenly(items: list[Example], most: int) -> list[Example]:
    """So many at most, evenly spaced, because neighbours are often near-copies."""
    return [items[n] for n in np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]


class Course(ABC, Generic[Example]):
    needs: str  # what the gate must have, in words

    def __init__(self, recipe: Recipe, track: Tracker = untracked) -> None:
        self.recipe, self.track = recipe, track

    @abstractmethod
    def read(self, farm: Farm, data: Path | None) -> tuple[list[Example], list[Example]]:
        """For training, and held out of it. A fault in the data is found before any model is loaded."""

    @abstractmethod
    def read_evidence(self, farm: Farm, path: Path) -> list[Example]: ...

    def farms_evidence(self, farm: Farm) -> dict[str, list[Example]]:
        return {}

    @abstractmethod
    def divided(self, examples: list[Example]) -> tuple[list[Example], list[Example]]: ...

    @abstractmethod
    def fingerprint(self, example: Example) -> tuple[bytes, bytes]:
        """Its picture, and its labels."""

    def mark(self, example: Example) -> str:
        return mark_of(self.fingerprint(example)[0])

    @abstractmethod
    def is_enough(self, evidence: list[Example]) -> bool: ...

    @abstractmethod
    def lesson(self, examples: list[Example]) -> Lesson: ...

    def calibrate(self, lesson: Lesson, examples: list[Example]) -> Calibration | None:
        return None

    @abstractmethod
    def merit(self, farm: Farm, weights: bytes, evidence: list[Example]) -> float:
        """From 0 to 1."""

    @abstractmethod
    def check(self, farm: Farm, weights: bytes, name: str, evidence: list[Example]) -> Check:
        """Against the farm's live model."""

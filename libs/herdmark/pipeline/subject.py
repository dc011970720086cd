"""The one animal in a photograph, and what finds her there."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from herdmark.arrays import Array
from herdmark.modalities import Modality
from herdmark.vision.cutout import Cutout
from herdmark.vision.view import View

RIVAL = 0.7  # With a second animal this prominent, there is no telling which is meant.
CROWDED = "the picture shows several animals"


@dataclass(frozen=True)
class Subject:
    cutout: Cutout
    view: View
    embedding: Array
    fault: str | None = None  # for which the picture is neither enrolled nor named
    others: tuple["Subject", ...] = ()  # in more frames of the same recording

    def __bool__(self) -> Literal[True]:
        return True

    @property
    def frames(self) -> tuple["Subject", ...]:
        return self, *self.others


@dataclass(frozen=True)
class Nobody:
    reason: str

    def __bool__(self) -> Literal[False]:
        return False


class Reader(Protocol):
    @property
    def modality(self) -> Modality: ...

    @property
    def model(self) -> str: ...

    def cut_out(self, path: Path) -> tuple[Cutout, View] | None: ...

    def subject(self, path: Path) -> Subject | Nobody: ...

"""The one animal in a photograph, and what finds her there."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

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


class Reader(Protocol):
    """It gives None for a picture of several animals, of whom none stands out."""

    @property
    def modality(self) -> Modality: ...

    @property
    def model(self) -> str: ...

    def cut_out(self, path: Path) -> tuple[Cutout, View] | None: ...

    def subject(self, path: Path) -> Subject | None: ...

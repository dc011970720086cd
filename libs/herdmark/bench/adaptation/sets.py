"""The benchmark's data: in each domain some animals to train on, and others to be scored on."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np

from herdmark.adapt.domain import Domain, Glimpse
from herdmark.frames.picture import read_picture
from herdmark.frames.table import read_table
from herdmark.pipeline.photographs import Photographs
from herdmark.sim.farms import FARMS
from herdmark.stores.objects import write_whole
from herdmark.training.adaptation.recipe import AdaptRecipe
from herdmark.training.adaptation.simulated import filmed
from herdmark.training.course import evenly
from herdmark.vision.cutout import Cutout
from herdmark.vision.view import View
from herdmark.weights import default_weights
from herdmark.weights.teacher import default_teacher

Role = Literal["source", "target", "unseen"]
HERD, VISITS, CROPS = 48, 5, 6  # to train on
TESTED, REFERENCES, QUERIES = 40, 5, 5


class Place(NamedTuple):
    role: Role
    folder: str | None = None  # of real pictures


SETS = {
    "coat_opencows": {
        "walkway": Place("source", "coat_opencows"),
        "drone2019": Place("target", "coat_opencows"),
        "drone2017": Place("target", "coat_opencows"),
    },
    "faces": {"cattely": Place("source", "face_cattely"), "holstein": Place("target", "face_holstein")},
    "simulated": {
        "overhead": Place("source"),
        **dict.fromkeys(("side", "fisheye", "infrared"), Place("target")),
        "dusk": Place("unseen"),
    },
}


@dataclass(frozen=True)
class Pictures:
    """All with their true animals."""

    training: Domain
    references: Domain
    queries: Domain

    @classmethod
    def kept_in(cls, folder: Path, name: str, place: Place, real: Path, recipe: AdaptRecipe) -> Self:
        paths = [folder / f"{name}.{part}" for part in ("training", "references", "queries")]
        if not all(path.exists() for path in paths):
            parts = _real(real / place.folder, name, recipe) if place.folder else _simulated(name, recipe)
            for path, part in zip(paths, parts, strict=True):
                write_whole(path, part.pack())
        return cls(*(Domain.unpack(path.read_bytes()) for path in paths))


def _simulated(name: str, recipe: AdaptRecipe) -> tuple[Domain, ...]:
    """The same farms whatever the seed. No two of a tested animal's pictures are of one track."""
    style, rng = FARMS[name], np.random.default_rng([list(FARMS).index(name), 6])
    herd = min(HERD, recipe.pictures_per_farm // (VISITS * CROPS))
    tested = min(TESTED, herd)
    training = Domain.of(filmed(style, herd, VISITS, CROPS, rng), recipe.network_type)
    test = Domain.of(filmed(style, tested, REFERENCES + QUERIES, 1, rng), recipe.network_type)
    return training, *map(test.part, np.split(np.arange(len(test)), [tested * REFERENCES]))


def _real(folder: Path, name: str, recipe: AdaptRecipe) -> tuple[Domain, ...]:
    columns = dict.fromkeys(("file", "animal", "domain", "split", "role_5shot"), ())
    rows = [row for _, row in read_table(folder / "index.csv", dict(columns))[1] if row["domain"] == name]
    photographs, faces = Photographs(default_teacher(), default_weights), folder.name.startswith("face")

    def glimpses(some: list[dict[str, str]]) -> Iterable[Glimpse]:
        for row in some:
            if faces:
                picture = read_picture(folder / row["file"])
                yield Glimpse(row["animal"], Cutout(picture, np.ones(picture.shape[:2], bool)), View())
            else:
                found = photographs.cut_out(folder / row["file"])
                assert found, "they are close crops"
                yield Glimpse(row["animal"], *found)

    trained = evenly([row for row in rows if row["split"] == "train"], recipe.pictures_per_farm)
    tested = [row for row in rows if row["split"] == "test" and row["role_5shot"]]
    training, test = (Domain.of(glimpses(some), recipe.network_type, faces) for some in (trained, tested))
    is_reference = np.array([row["role_5shot"] == "reference" for row in tested])
    return training, test.part(is_reference), test.part(~is_reference)


def unlabelled(domain: Domain) -> Domain:
    """As a farm has it: the size of the herd is known, but not who is who."""
    return replace(domain, animals=np.full(len(domain), -1), herd_size=len(set(domain.animals.tolist())))


def is_present(data: str, real: Path) -> bool:
    return all((real / place.folder / "index.csv").is_file() for place in SETS[data].values() if place.folder)

"""Sources and targets: from folders, from the simulator, and from what a farm's cameras have kept."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from herdmark.adapt.domain import NONE, Domain, Glimpse
from herdmark.errors import HerdmarkError
from herdmark.evaluation.dataset import index_of, pictures_in
from herdmark.evaluation.tracks import newest
from herdmark.frames.files import PICTURES, expanded
from herdmark.frames.picture import Still
from herdmark.frames.table import read_table
from herdmark.herd import galleries
from herdmark.herd.farm import Farm
from herdmark.pipeline.photographs import Photographs
from herdmark.training.adaptation.recipe import AdaptRecipe
from herdmark.training.adaptation.simulated import simulated_source
from herdmark.training.adaptation.stages import Source, require_source
from herdmark.training.coats.farm_glimpses import fetched, for_adaptation
from herdmark.training.course import Tracker, evenly
from herdmark.weights import default_weights
from herdmark.weights.teacher import default_teacher

MIN_CROPS = 16  # one batch
MAX_TOGETHER = 500  # tracks in one frame


@dataclass(frozen=True)
class Listed:
    path: Path
    animal: str = ""
    track: int = NONE
    others: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Folder:
    """Pictures that have been found and opened, so that a fault shows before any model is loaded."""

    path: Path
    training: list[Listed]
    held_out: list[Listed]  # for the gate

    @classmethod
    def of_source(cls, path: Path, recipe: AdaptRecipe, track: Tracker) -> Self:
        pictures = pictures_in(path, "train")
        require_source(sum(len(paths) >= 2 for paths in pictures.values()), path)
        each = min(recipe.pictures_per_animal, max(2, recipe.pictures_per_farm // len(pictures)))
        listed = [Listed(file, animal) for animal, files in pictures.items() for file in evenly(files, each)]
        return cls(path, listed, [])._checked(track)

    @classmethod
    def of_target(cls, path: Path, recipe: AdaptRecipe, track: Tracker) -> Self:
        """Neither the names of its sub-folders nor a column of animals is read."""
        if not path.exists():
            raise HerdmarkError(f"{path}: no such folder")
        listed = (
            _indexed(index) if (index := index_of(path)) else list(map(Listed, expanded([path], PICTURES)))
        )
        held = set(newest([each.track for each in listed if each.track != NONE]))
        training = evenly([each for each in listed if each.track not in held], recipe.pictures_per_farm)
        _require_crops(len(training), path)
        held_out = evenly([each for each in listed if each.track in held], 8 * len(held))
        return cls(path, training, held_out)._checked(track)

    def _checked(self, track: Tracker) -> Self:
        for each in track(self.training + self.held_out, "Checking"):
            Still(each.path)
        return self


def cut_out(listed: Iterable[Listed]) -> Iterator[Glimpse]:
    photographs = Photographs(default_teacher(), default_weights)
    for each in listed:
        if found := photographs.cut_out(each.path):
            yield Glimpse(each.animal, *found, each.track, each.others)


def source_of(folder: Folder | None, recipe: AdaptRecipe, track: Tracker) -> Source:
    if folder is None:
        return Source.divided(
            simulated_source(recipe.examples, recipe.seed, recipe.network == "paper"), recipe
        )
    domain = Domain.of(cut_out(track(folder.training, "Cutting out")), recipe.network_type)
    return Source.divided(domain, recipe, folder.path)


def snapshot(
    farm: Farm, folder: Folder | None, herd_size: int | None, recipe: AdaptRecipe, track: Tracker
) -> str:
    """Of the folder, or else of the farm's own pictures. It is kept among the farm's objects."""
    with farm.reading() as books:
        stored, herd = (
            [] if folder else for_adaptation(books, recipe.pictures_per_farm),
            len(galleries.live(books).herd),
        )
    glimpses = (
        cut_out(track(folder.training, "Cutting out")) if folder else fetched(farm, track(stored, "Fetching"))
    )
    domain = Domain.of(glimpses, recipe.network_type)
    _require_crops(len(domain), folder.path if folder else farm.name)
    # A folder need not be of the animals that the farm has enrolled so far.
    domain = replace(domain, herd_size=herd_size or (0 if folder or herd < 2 else herd))
    return farm.objects.put("snapshots", domain.pack())


def _indexed(index: Path) -> list[Listed]:
    """Tracks are numbered in the order in which they first appear."""
    rows = [
        (n, row)
        for n, row in read_table(index, {"file": ()})[1]
        if row.get("split", "train").lower() == "train"
    ]
    numbers: dict[str, int] = {}
    together, others = defaultdict(set), defaultdict[int, set[int]](set)
    for line, row in rows:
        if not row["file"]:
            raise HerdmarkError(f"{index}, line {line}: the row lacks a file")
        if row.get("frame") and not row.get("track"):
            raise HerdmarkError(f"{index}, line {line}: the row has a frame but no track")
        if row.get("track"):
            together[row.get("frame")].add(numbers.setdefault(row["track"], len(numbers)))
    for frame, tracks in together.items():
        if frame and len(tracks) > MAX_TOGETHER:
            raise HerdmarkError(f"{index}: frame {frame} is past the limit of {MAX_TOGETHER} tracks")
        for track in tracks if frame else ():
            others[track] |= tracks - {track}
    known = {name: (number, frozenset(others[number])) for name, number in numbers.items()}
    return [
        Listed(
            index.parent / row["file"].replace("\\", "/"),
            "",
            *known.get(row.get("track", ""), (NONE, frozenset())),
        )
        for _, row in rows
    ]


def _require_crops(count: int, where: object) -> None:
    if count < MIN_CROPS:
        raise HerdmarkError(
            f"{where}: adapting needs {MIN_CROPS} pictures of single animals, and this has {count}"
        )

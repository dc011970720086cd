"""How one network is trained."""

import tomllib
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, TypeVar

from pydantic import (
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from herdmark.dorsal.layout import Layout
from herdmark.errors import HerdmarkError
from herdmark.frames.files import require_content
from herdmark.modalities import CLOSE_UPS
from herdmark.weights import Design, Family

AnyRecipe = TypeVar("AnyRecipe", bound="Recipe")
Method = Literal["metric", "protonet", "maml", "anil", "cml", "ccomaml"]
MOST_WAYS = 15


class Recipe(Layout):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
    built_in: ClassVar[Path] = Path(__file__).with_name("recipes")
    searchable: ClassVar[tuple[str, ...]] = (
        "batch",
        "steps",
        "learning_rate",
        "weight_decay",
        "like_views",
        "turn",
        "gamma",
        "inner_rate",
        "inner_steps",
    )

    family: Family
    network: Design = "compact"
    batch: int = Field(ge=1, le=1024)  # examples a step; for coats, groups of animals
    steps: int = Field(ge=1, le=10_000_000)
    learning_rate: PositiveFloat
    weight_decay: float = Field(0.05, ge=0)
    optimiser: Literal["adamw", "sgd"] = "adamw"
    seed: int = Field(0, ge=0, lt=2**32)
    checkpoint_s: float = Field(30, ge=0)
    examples: PositiveInt = 1  # simulated once each, and seen again under new augmentation
    held_out: float = Field(0.25, gt=0, le=0.5)  # the share that the gate gets, and training does not

    side: int = Field(640, ge=32, le=1600)  # of the network's input
    crop: int = Field(256, ge=64, le=1600, multiple_of=32)  # of a frame, that a training example shows
    turn: float = Field(180, ge=0, le=180)  # degrees that a frame may be rotated by

    pictures_per_animal: int = Field(60, ge=2)
    like_views: bool = True  # Each group of coats is of one behaviour and orientation.

    method: Method = "metric"  # for close-ups, as are the next
    ways: int = Field(5, ge=2, le=MOST_WAYS)
    shots: int = Field(5, ge=1, le=20)  # A task has from one to so many.
    queries: int = Field(3, ge=1, le=20)
    inner_rate: PositiveFloat = 0.1
    inner_steps: int = Field(3, ge=1, le=20)
    first_order: bool = False
    gamma: float = Field(0.2, ge=0, le=1)

    search: dict[str, list[bool | int | float]] = Field({})  # the values to try, for some settings above
    trials: int = Field(8, ge=1, le=1000)

    @model_validator(mode="after")
    def _suits_its_family(self) -> Self:
        if self.family not in CLOSE_UPS and (self.network == "mhaff" or self.method != "metric"):
            raise ValueError("mhaff and method are for face and muzzle")
        if self.family != "dorsal" and self.network == "points":
            raise ValueError("points is a network for dorsal")
        return self

    @model_validator(mode="after")
    def _can_be_searched(self) -> Self:
        for name, values in self.search.items():
            if name not in self.searchable or not values:
                raise ValueError(
                    f"search.{name}: give a list of values for one of {', '.join(self.searchable)}"
                )
            for value in values:
                self.tried({name: value})
        return self

    def tried(self, settings: dict[str, Any]) -> Self:
        return type(self)(**self.model_dump(exclude={"search"}) | settings)


def read_recipe(name: str, changes: dict[str, str] | None = None) -> Recipe:
    return read_as(Recipe, name, changes)


def read_as(kind: type[AnyRecipe], name: str, changes: dict[str, str] | None = None) -> AnyRecipe:
    """From a file, or by the name of a built-in one."""
    built_in = {path.stem: path for path in kind.built_in.glob("*.toml")}
    path = Path(name) if Path(name).is_file() else built_in.get(name.lower())
    if path is None:
        raise HerdmarkError(f"{name}: no such file; the built-in recipes are {', '.join(sorted(built_in))}")
    require_content(path)
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return kind.model_validate({key.lower(): value for key, value in table.items()} | (changes or {}))
    except ValidationError as error:
        faults = (
            f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".lstrip(": ") for fault in error.errors()
        )
        raise HerdmarkError(f"{name}: {'; '.join(faults)}") from None
    except ValueError as error:
        raise HerdmarkError(f"{name}: not TOML in UTF-8 ({error})") from None

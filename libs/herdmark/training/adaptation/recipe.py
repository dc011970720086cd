from pathlib import Path
from typing import ClassVar, Literal

from pydantic import Field, PositiveFloat

from herdmark.coat.network import CoatNetwork, FlatNetwork
from herdmark.coat.resnet import PooledResNet
from herdmark.training.recipe import Recipe

MAX_PICTURES = 100_000  # of one domain


class AdaptRecipe(Recipe):
    """`steps` is how many each target takes part in, and `batch` how many 4 × 4 groups it brings to each."""

    built_in: ClassVar[Path] = Path(__file__).with_name("recipes")
    searchable: ClassVar[tuple[str, ...]] = (
        *("batch", "steps", "learning_rate", "weight_decay", "like_views"),
        *("round_steps", "momentum", "soft_classes", "soft_triplets"),
    )

    family: Literal["coat"] = "coat"
    labelled_steps: int = Field(ge=0, le=10_000_000)  # that come first, on the labels alone
    labelled_learning_rate: PositiveFloat
    round_steps: int = Field(ge=1)  # between two clusterings
    targets_at_once: int = Field(3, ge=1, le=16)
    pictures_per_farm: int = Field(10_000, ge=16, le=MAX_PICTURES)

    momentum: float = Field(ge=0, lt=1)  # of the teachers
    soft_classes: float = Field(0.5, ge=0, le=1)
    soft_triplets: float = Field(0.8, ge=0, le=1)

    source_guided: bool = True
    domain_norms: bool = True
    hypass: bool = True
    tracks: bool = True

    @property
    def network_type(self) -> type[FlatNetwork]:
        return PooledResNet if self.network == "paper" else CoatNetwork

from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt

from herdmark.weights import Family


class Recipe(BaseModel):
    """How one network is trained on the simulator."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    family: Family
    examples: PositiveInt  # simulated once each, and seen again under new augmentation
    batch: PositiveInt  # examples a step
    steps: PositiveInt
    learning_rate: PositiveFloat
    seed: int = 0

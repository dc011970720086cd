from pydantic import BaseModel, Field


class Layout(BaseModel):
    """Of a point network: as in Table 1 of its paper, unless a recipe says otherwise."""

    points: int = Field(1024, ge=64, le=4096)
    neighbours: int = Field(24, ge=2, le=64)
    width: int = Field(64, ge=8, le=256, multiple_of=8)  # of the first stage
    dual_branch: bool = True  # the DLF module
    efficient: bool = True  # the EffiConv module: partial convolutions, and squeeze-and-excitation

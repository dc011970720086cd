"""What a person has set for a camera. Points are shares of its picture, from the top left corner."""

from typing import Annotated

import cv2
import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from herdmark.names import Name

Share = Annotated[float, Field(ge=0, le=1)]
Corners = list[tuple[Share, Share]]


def _encloses_something(corners: Corners) -> Corners:
    if cv2.contourArea(np.array(corners, np.float32)) < 0.0005:
        raise ValueError("the outline encloses nothing")
    return corners


Outline = Annotated[Corners, Field(min_length=3, max_length=200), AfterValidator(_encloses_something)]


class Zone(BaseModel):
    name: Name
    outline: Outline


class CameraSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    mask: Outline | None = None  # round the pen
    fps: float | None = Field(None, ge=0.001, le=30)
    zones: list[Zone] = Field([], max_length=50)

    def zone_at(self, x: float, y: float) -> str | None:
        """Where zones overlap, the first."""
        holding = (
            z for z in self.zones if cv2.pointPolygonTest(np.array(z.outline, np.float32), (x, y), False) >= 0
        )
        return next((zone.name for zone in holding), None)

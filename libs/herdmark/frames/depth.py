"""A picture of distances, and the lens that turns it into points."""

import io
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field

from herdmark.arrays import Array, Picture
from herdmark.errors import BadPictureError

MAX_PIXELS = 4_200_000  # four times what a RealSense has
FARTHEST = 65.0  # metres
FOCAL_LENGTH = 200  # pixels, to which a frame is thinned: about 7 mm a pixel on a pig


class Intrinsics(BaseModel):
    """In pixels."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    fx: float = Field(ge=20, le=5000)
    fy: float = Field(ge=20, le=5000)
    cx: float = Field(ge=0, le=10_000)
    cy: float = Field(ge=0, le=10_000)

    @property
    def step(self) -> int:
        """Of so many pixels each way, one is looked at."""
        return max(1, round(min(self.fx, self.fy) / FOCAL_LENGTH))

    def pixels(self, points: Array) -> tuple[Array, Array]:
        """The row and the column in which each is seen."""
        x, y, z = points.T
        return np.rint(y / z * self.fy + self.cy).astype(int), np.rint(x / z * self.fx + self.cx).astype(int)


@dataclass(frozen=True)
class Depth:
    metres: Array  # along the camera's axis; 0 where nothing was measured
    lens: Intrinsics

    @classmethod
    def of_points(cls, points: Array, lens: Intrinsics, shape: tuple[int, int]) -> Self:
        """The nearest point in each pixel."""
        points = points[points[:, 2] > 0]
        rows, columns = lens.pixels(points)
        seen = (rows >= 0) & (rows < shape[0]) & (columns >= 0) & (columns < shape[1])
        nearest = np.full(shape[0] * shape[1], np.inf, np.float32)
        np.minimum.at(nearest, (rows * shape[1] + columns)[seen], points[seen, 2].astype(np.float32))
        return cls(np.nan_to_num(nearest, posinf=0).reshape(shape), lens)

    def thinned(self) -> Self:
        step = self.lens.step
        lens = Intrinsics(**{name: value / step for name, value in self.lens})
        return type(self)(np.ascontiguousarray(self.metres[::step, ::step]), lens)

    @cached_property
    def points(self) -> Array:
        """rows × columns × 3: to the right, down, and away from the camera."""
        rows, columns = (np.arange(side, dtype=np.float32) for side in self.metres.shape)
        right, down = (columns - self.lens.cx) / self.lens.fx, (rows - self.lens.cy) / self.lens.fy
        return np.dstack([self.metres * right, self.metres * down[:, None], self.metres])

    @property
    def picture(self) -> Picture:
        """For people: the nearer, the lighter, on one scale for every frame."""
        shades = (255 * (1 - self.metres / 3.5).clip(0.1, 1) * (self.metres > 0)).astype(np.uint8)
        return np.dstack([shades] * 3)

    def png(self) -> bytes:
        """16 bits, in millimetres."""
        millimetres = np.where(self.metres < FARTHEST, np.rint(self.metres * 1000), 0).astype(np.uint16)
        Image.fromarray(millimetres).save(buffer := io.BytesIO(), "PNG")
        return buffer.getvalue()

    @classmethod
    def of_png(cls, data: bytes, lens: Intrinsics) -> Self:
        try:
            with Image.open(io.BytesIO(data), formats=["PNG"]) as image:
                if image.mode != "I;16" or image.width * image.height > MAX_PIXELS:
                    raise BadPictureError(
                        f"the depth picture is not of 16 bits and {MAX_PIXELS} pixels at most"
                    )
                return cls(np.asarray(image, np.float32) / 1000, lens)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            raise BadPictureError("the depth picture is not a whole PNG") from None

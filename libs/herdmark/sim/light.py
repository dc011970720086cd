"""How a farm's light and camera make a surface look."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from herdmark.arrays import Array, Picture
from herdmark.sim.mesh import unit


@dataclass(frozen=True)
class Light:
    direction: Array  # toward the lamp
    ambient: float = 0.55
    exposure: float = 1.1
    sheen: float = 0.05
    dirt: float = 0.15
    tint: tuple[float, float, float] = (1.0, 1.0, 1.0)
    gamma: float = 0.8
    grain: float = 0.008
    infrared: bool = False

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        red, green, blue = rng.uniform(0.9, 1.1, 3)
        return cls(
            direction=unit(np.array([*rng.normal(0, 0.7, 2), 1])),
            ambient=rng.uniform(0.3, 0.85),
            exposure=np.exp(rng.normal(0.15, 0.3)),
            sheen=rng.uniform(0, 0.55) ** 2,
            dirt=rng.uniform(0, 0.5),
            tint=(red, green, blue),
            gamma=rng.uniform(0.55, 1.15),
            grain=rng.uniform(0, 0.02),
            infrared=rng.random() < 0.15,
        )

    def shade(self, albedo: Array, normals: Array, to_camera: Array) -> Array:
        lamp = self.direction
        if self.infrared:  # The lamp sits beside the lens, and dark hair reflects more infrared than light.
            lamp, albedo = to_camera, 0.07 + 0.8 * albedo
        diffuse = (normals @ lamp).clip(0, 1)
        sky = 0.75 + 0.25 * normals[:, 2]
        glint = (normals @ unit(lamp + to_camera)).clip(0, 1) ** 6
        lit = self.ambient * sky + (1.15 - self.ambient) * diffuse
        colour: Array = albedo * lit[:, None] + self.sheen * glint[:, None]
        return colour

    def develop(self, radiance: Array, rng: np.random.Generator) -> Picture:
        """What the sensor records."""
        exposed = cv2.GaussianBlur(radiance, (3, 3), 0.6) * np.multiply(
            self.tint, self.exposure, dtype=np.float32
        )
        if self.infrared:
            exposed = cv2.cvtColor(cv2.cvtColor(exposed, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        noise = rng.standard_normal((*exposed.shape[:2], 1), dtype=np.float32)
        toned = cv2.pow(exposed.clip(0, 1), self.gamma) + noise * self.grain * (1 + self.infrared)
        picture: Picture = (toned.clip(0, 1) * 255).astype(np.uint8)
        return picture

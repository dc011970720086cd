"""A coat is a function of the point on the body at rest, so it moves with the skin and the flanks differ."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial.transform import Rotation

from herdmark.arrays import Array
from herdmark.sim.mesh import unit
from herdmark.sim.noise import PERIOD, solid_noise

BLACK = (0.035, 0.033, 0.037)
BROWN = (0.30, 0.12, 0.05)
WHITE = (0.90, 0.88, 0.83)


@dataclass(frozen=True)
class Coat:
    dark: tuple[float, float, float]
    whiteness: float  # the offset of the noise: 0 is half white, -inf is solid
    warp: Array  # 3 × 3, from metres to noise units
    origin: Array
    raggedness: float
    symmetry: float
    bands: Array  # how strongly the shoulders and the hips tend to white
    speckle: float

    @classmethod
    def random(cls, rng: np.random.Generator, whiteness: float | None = None) -> Self:
        """Pied as Holsteins are: from nearly black to nearly white, pale below and across the shoulders."""
        patch = np.exp(rng.uniform(np.log(0.25), np.log(0.75)))
        stretch = np.diag([1, rng.uniform(0.6, 1), rng.uniform(0.5, 1)]) / patch
        return cls(
            dark=BLACK if rng.random() < 0.8 else BROWN,
            whiteness=rng.uniform(-1.9, 1.4) if whiteness is None else whiteness,
            warp=stretch @ Rotation.random(rng=rng).as_matrix(),
            origin=rng.uniform(0, PERIOD, 3),
            raggedness=rng.uniform(0.15, 0.5),
            symmetry=rng.uniform(0, 0.7),
            bands=rng.uniform(0, 1.7, 2),
            speckle=max(0.0, rng.uniform(-1.5, 1)),
        )

    def lookalike(self, rng: np.random.Generator) -> Self:
        """Much the same layout, in other detail."""
        return replace(self, origin=self.origin + rng.uniform(0.25, 0.6) * unit(rng.normal(size=3)))

    def white_at(self, rest: Array) -> Array:
        """How white each of n × 3 points is, from 0 to 1."""
        x, _, z = rest.T
        own = rest @ self.warp + self.origin
        mirrored = (rest * (1, 0.2, 1)) @ self.warp - self.origin
        field = self.symmetry * solid_noise(mirrored) + np.sqrt(1 - self.symmetry**2) * solid_noise(own)
        fine = solid_noise(own * 3.7)
        field += self.raggedness * fine + self.whiteness
        field += self.bands[0] * (np.exp(-(((x - 0.52) / 0.17) ** 2)) - 0.25)
        field += self.bands[1] * (np.exp(-(((x + 0.52) / 0.19) ** 2)) - 0.25)
        field += 3.2 * np.clip(0.85 - z, 0, 0.7) - 0.8 * np.clip((x - 0.75) * 4, 0, 1)
        field -= 8 * self.speckle * np.clip(fine - 1.2, 0, None)
        white: Array = np.clip(field * 9 + 0.5, 0, 1)
        return white

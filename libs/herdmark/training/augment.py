import cv2
import numpy as np

from herdmark.arrays import Picture
from herdmark.sim.noise import flat_noise


def relit(picture: Picture, rng: np.random.Generator) -> Picture:
    """Under another exposure and tone curve, with sun and shade across it, and the gloss of a real hide."""
    tones = 255 * (np.arange(256) / 255) ** np.exp(rng.normal(0, 0.2)) * np.exp(rng.normal(0.03, 0.15))
    height, width = picture.shape[:2]
    shade = rng.uniform(0, 12) * flat_noise(rng, (height, width), rng.uniform(8, 40))
    streaks = cv2.resize(rng.standard_normal(rng.integers(5, 28, 2), dtype=np.float32), (width, height))
    gloss = rng.uniform(0, 5) ** 2 * (streaks * flat_noise(rng, (height, width), 20)).clip(-1, 2)
    colour = rng.uniform(0.7, 1.3, 3).astype(np.float32)
    lit: Picture = cv2.LUT(picture, tones.astype(np.float32)) + (shade + gloss)[..., None] * colour
    return lit.clip(0, 255).astype(np.uint8)

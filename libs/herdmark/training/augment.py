import cv2
import numpy as np

from herdmark.arrays import Picture
from herdmark.sim.noise import flat_noise


def relit(picture: Picture, rng: np.random.Generator) -> Picture:
    """Under another exposure and tone curve, and with sun and shade across it."""
    tones = 255 * (np.arange(256) / 255) ** np.exp(rng.normal(0, 0.2)) * np.exp(rng.normal(0.03, 0.15))
    height, width = picture.shape[:2]
    patches = rng.uniform(0, 14) * flat_noise(rng, (height, width), rng.uniform(8, 40))
    lit: Picture = (cv2.LUT(picture, tones.astype(np.float32)) + patches[..., None]).clip(0, 255)
    return lit.astype(np.uint8)

"""Pictures that are dark, veiled or blown out, made more like those that the models learned from."""

import cv2
import numpy as np

from herdmark.arrays import Array, Picture

GREY = 6.0  # levels between a pixel's channels, on average
DARK, BLOWN, FLAT = 45, 235, 50  # levels: of the median, and from the darkest to the lightest


def is_infrared(picture: Picture) -> bool:
    return bool(np.ptp(_sample(picture), axis=1).mean() < GREY)


def is_poorly_lit(picture: Picture) -> bool:
    low, middle, high = np.quantile(_sample(picture).mean(1), [0.01, 0.5, 0.99])
    return is_infrared(picture) or not DARK < middle < BLOWN or bool(high - low < FLAT)


def normalised(picture: Picture) -> Picture:
    """Stretched over all levels with its middle at mid-grey, and then evened out locally."""
    low, middle, high = np.quantile(_sample(picture), [0.005, 0.5, 0.995], axis=0)
    span = np.maximum(high - low, FLAT)  # or the noise of a blank picture would become a scene
    gamma = np.clip(np.log(0.45) / np.log(np.clip((middle - low) / span, 0.02, 0.98)).mean(), 0.5, 2.5)
    tones = 255 * np.clip((np.arange(256)[:, None] - low) / span, 0, 1) ** gamma
    lab = cv2.cvtColor(cv2.LUT(picture, tones.astype(np.uint8)[None]), cv2.COLOR_RGB2LAB)
    lab[..., 0] = cv2.createCLAHE(2.0, (4, 4)).apply(lab[..., 0])
    return cv2.cvtColor(lab, cv2.COLOR_LAB2RGB)


def _sample(picture: Picture) -> Array:
    """Without the mid-grey that a pen mask leaves."""
    pixels = picture[::6, ::6].reshape(-1, 3)
    shown: Array = pixels[(np.abs(pixels.astype(int) - 128) > 1).any(1)]
    return shown if len(shown) else pixels

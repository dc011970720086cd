"""Whether a close-up is good enough to know an animal by."""

import cv2
import numpy as np

from herdmark.arrays import Array, Picture
from herdmark.modalities import CloseUp
from herdmark.vision.cutout import shrunk

SMALLEST: dict[CloseUp, int] = {"face": 48, "muzzle": 160}  # pixels, on its short side
JUDGED_AT: dict[CloseUp, int] = {"face": 96, "muzzle": 256}  # on its long side
SOFTEST = 0.35  # Real faces and muzzles in focus have from 0.43.
DARKEST = 48  # of 255, in its brightest hundredth. A black face in good light has more.


def fault_of(picture: Picture, modality: CloseUp) -> str | None:
    if (side := min(picture.shape[:2])) < SMALLEST[modality]:
        return (
            f"the {modality} is too small, at {side} pixels where {SMALLEST[modality]} are needed; go nearer"
        )
    grey = cv2.cvtColor(shrunk(picture, JUDGED_AT[modality]), cv2.COLOR_RGB2GRAY).astype(np.float32)
    if np.quantile(grey, 0.99) < DARKEST:
        return "the picture is too dark; take it in more light"
    if sharpness(grey) < SOFTEST:
        return "the picture is blurred; hold still, and let the camera focus"
    return None


def sharpness(grey: Array) -> float:
    """Fine detail against coarse, so that haze and exposure do not count."""
    soft, softer = (cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in (1, 3))
    return float((grey - soft).std() / ((soft - softer).std() + 0.3))

"""A frame and what is known of its animals, small enough to keep thousands in memory."""

import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image
from pycocotools import mask as rle

from herdmark.arrays import Mask, Picture
from herdmark.frames.picture import decode_jpeg
from herdmark.vision.instances import WORKING_SIDE
from herdmark.vision.skeleton import Skeletons

Runs = dict[str, Any]  # a mask in COCO's run-length form


@dataclass(frozen=True)
class Scene:
    """Masks and skeletons are None where they were not labelled, and in the pixels of this picture."""

    name: str
    jpeg: bytes = field(repr=False)
    masks: list[Runs] | None = None
    skeletons: Skeletons | None = None
    count: int | None = None
    ignored: Runs | None = None  # where animals may be unlabelled
    by_teacher: bool = False

    @classmethod
    def of(cls, name: str | Path, picture: Picture, **labels: Any) -> Self:
        Image.fromarray(picture).save(jpeg := io.BytesIO(), "JPEG", quality=95)
        return cls(str(name), jpeg.getvalue(), **labels)

    @property
    def picture(self) -> Picture:
        return decode_jpeg(self.jpeg, WORKING_SIDE)


def runs_of(mask: Mask) -> Runs:
    return dict(rle.encode(np.asfortranarray(mask, np.uint8)))


def mask_of(runs: Runs) -> Mask:
    return np.ascontiguousarray(rle.decode(runs), bool)

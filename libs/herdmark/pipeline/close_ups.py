"""The face or muzzle in a photograph, be it cropped already or as a phone took it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from herdmark.arrays import Array, Picture
from herdmark.closeup.quality import fault_of
from herdmark.frames.picture import read_picture
from herdmark.modalities import CLOSE_UPS, CloseUp
from herdmark.pipeline.subject import CROWDED, RIVAL, Nobody, Subject
from herdmark.vision.cutout import Cutout, shrunk
from herdmark.vision.detections import areas
from herdmark.vision.view import View

CROP_SIDE = 256  # A picture of no more area is a crop already.
FILLS = 0.45  # So is one of which the face or muzzle is this share.
LOOKS, LOOK_SIDE = 3, 448


class CrowdedError(Exception):
    pass


@dataclass(frozen=True)
class CloseUps:
    """The two networks may be here or served from elsewhere."""

    modality: CloseUp
    model: str
    embed: Callable[[list[Picture]], Array]
    find: Callable[[Picture], list[Array]]  # the boxes of each kind

    def subject(self, path: Path) -> Subject | Nobody:
        try:
            crop = self._crop(picture := read_picture(path))
        except CrowdedError:
            return Nobody(CROWDED)
        cutout = Cutout.whole(shown := picture if crop is None else crop)
        # Two pictures of one barn are alike, whoever is in them.
        missing = f"no {self.modality} is found in it; go nearer, or crop it" if crop is None else None
        return Subject(
            cutout, View(), self.embed([cutout.picture])[0], fault_of(shown, self.modality) or missing
        )

    def cut_out(self, path: Path) -> tuple[Cutout, View] | None:
        with suppress(CrowdedError):
            if (crop := self._crop(read_picture(path))) is not None:
                return Cutout.whole(crop), View()
        return None

    def _crop(self, picture: Picture) -> Picture | None:
        """It closes in, by way of the face if a muzzle is too small to see."""
        if picture.shape[0] * picture.shape[1] <= CROP_SIDE**2:
            return picture
        view, best = picture, None
        for look in range(LOOKS):
            found = dict(zip(CLOSE_UPS, self.find(shrunk(view, LOOK_SIDE)), strict=True))
            kind = self.modality if len(found[self.modality]) else "face"
            if not len(boxes := found[kind]):
                break
            largest, *others = sorted(areas(boxes), reverse=True)
            if not look and kind == self.modality and largest > FILLS:
                return picture
            if not look and others and others[0] > RIVAL * largest:
                raise CrowdedError
            box = boxes[areas(boxes).argmax()]
            if kind == self.modality:
                best = _part(view, box, 0)
                if look:
                    break
            view = _part(view, box, 0.5)
        return best


def _part(picture: Picture, box: Array, margin: float) -> Picture:
    edges = box * np.tile(picture.shape[1::-1], 2)
    edges += margin * np.sqrt(np.prod(edges[2:] - edges[:2])) * np.array([-1, -1, 1, 1])
    left, top, right, bottom = edges.clip(0).astype(int)
    return picture[top : bottom + 1, left : right + 1]

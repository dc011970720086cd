"""The one animal in a photograph, be it a close crop of her or a picture with her surroundings."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from herdmark.arrays import Array, Picture
from herdmark.frames.picture import read_picture
from herdmark.modalities import Modality
from herdmark.pipeline.subject import CROWDED, RIVAL, Nobody, Subject
from herdmark.stores.objects import key_of
from herdmark.vision.cutout import Cutout, shrunk
from herdmark.vision.detections import areas, box_iou
from herdmark.vision.instances import MIN_PIXELS, WORKING_SIDE
from herdmark.vision.outline import CLOSE_CROP, OutlineNetwork
from herdmark.vision.posture import PostureNetwork
from herdmark.vision.teacher import DETECTOR_SIDE, Teacher
from herdmark.vision.view import View
from herdmark.weights import Family
from herdmark.weights.networks import loaded, network_of

MIN_SCORE = 0.9
CROP_SIDE = 256  # A picture of no more area is a crop, in which the teacher may take a patch for an animal.


class Photographs:
    modality: Modality = "coat"

    def __init__(self, teacher: Teacher, weights: Callable[[Family], bytes]) -> None:
        self._teacher = teacher
        self._outline = loaded(OutlineNetwork(), weights("outline"))
        self._posture = loaded(PostureNetwork(), weights("posture"))
        self._coat, self.model = network_of(coat := weights("coat")), key_of("models", coat)

    def subject(self, path: Path) -> Subject | Nobody:
        found = self.cut_out(path)
        return Subject(*found, self._coat.embed([found[0]])[0]) if found else Nobody(CROWDED)

    def cut_out(self, path: Path) -> tuple[Cutout, View] | None:
        """None if the picture is of several animals, and none stands out."""
        picture = shrunk(read_picture(path), WORKING_SIDE)
        boxes = self._prominent(picture)
        if len(boxes) > 1:
            return None
        masks = self._teacher.masks(picture, boxes)
        if masks and masks[0].sum() >= MIN_PIXELS:
            cutout = Cutout.around(picture, masks[0])
            view = self._posture.read([cutout])[0].view
        else:  # A close crop, or a view from above, shows too little of her legs and head to tell the view.
            cutout, view = self._outline.cut_out(picture), View()
        return cutout, view

    def _prominent(self, picture: Picture) -> Array:
        """The boxes of the large and central animals; none for a close crop."""
        side = int(min(np.sqrt(picture.shape[0] * picture.shape[1]), DETECTOR_SIDE * 0.75))
        if side <= CROP_SIDE:
            return np.zeros((0, 4))
        [(boxes, scores)] = self._teacher.boxes([picture], side)
        if not (scores >= MIN_SCORE).any() or areas(boxes).max() > CLOSE_CROP:
            return boxes[:0]
        boxes = boxes[scores >= MIN_SCORE]
        prominence = areas(boxes) * (1 - np.linalg.norm((boxes[:, :2] + boxes[:, 2:] - 1) / 2, axis=1))
        best = prominence.argmax()
        rivals = (prominence > RIVAL * prominence[best]) & (box_iou(boxes[best], boxes)[0] < 0.4)
        return np.vstack([boxes[best], boxes[rivals]])

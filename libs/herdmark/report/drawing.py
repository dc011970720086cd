"""Names drawn on pictures and video."""

import colorsys
import zlib
from collections.abc import Iterator
from itertools import groupby

import cv2
import numpy as np

from herdmark.arrays import Picture
from herdmark.frames.frame import Frame
from herdmark.herd.sightings import Sighting
from herdmark.vision.cutout import resized
from herdmark.vision.detections import box_iou

LONGEST_SIDE = 1280
TAG_HEIGHT = 24
UNKNOWN, WHITE = (120, 120, 120), (255, 255, 255)
FONT = cv2.FONT_HERSHEY_SIMPLEX


def colour_of(animal: str | None) -> tuple[int, int, int]:
    """The same in every picture and run. Neighbouring numbers get hues far apart."""
    if animal is None:
        return UNKNOWN
    step = zlib.crc32(animal[:-1].encode()) % 1000 + ord(animal[-1])
    red, green, blue = (round(255 * c) for c in colorsys.hsv_to_rgb(step * 0.618034 % 1, 0.85, 0.72))
    return red, green, blue


def annotated(source: Picture, sightings: list[Sighting]) -> Picture:
    """At one size whatever the camera's, so that the writing can be read."""
    scale = LONGEST_SIDE / max(source.shape)
    picture = resized(source, *(2 * max(1, round(side * scale / 2)) for side in source.shape[1::-1]))
    boxes = [[round(edge * scale) for edge in sighting.box] for sighting in sightings]
    for sighting, box in zip(sightings, boxes, strict=True):
        cv2.rectangle(picture, box[:2], box[2:], colour_of(sighting.animal), 2)
    tags: list[list[int]] = []
    for sighting, box in zip(sightings, boxes, strict=True):
        tags.append(_tag(picture, sighting, box, tags))
    return picture


def _tag(picture: Picture, sighting: Sighting, box: list[int], earlier: list[list[int]]) -> list[int]:
    """Writes her name above her box, or lower if another stands there. Returns where."""
    text = (sighting.animal or "unknown") + f" · {sighting.behaviour}" * (sighting.behaviour != "unknown")
    (text_width, _), _ = cv2.getTextSize(text, FONT, 0.55, 1)
    width = text_width + (12 if sighting.orientation is None else 34)
    left, top = max(0, min(box[0] - 1, picture.shape[1] - width)), max(0, box[1] - TAG_HEIGHT)
    while box_iou(np.array([left, top, left + width, top + TAG_HEIGHT]), np.array(earlier)).any():
        top += 4
    right, bottom = left + width, top + TAG_HEIGHT
    cv2.rectangle(picture, (left, top), (right, bottom), colour_of(sighting.animal), -1)
    cv2.putText(picture, text, (left + 6, bottom - 7), FONT, 0.55, WHITE, 1, cv2.LINE_AA)
    if sighting.orientation is not None:
        angle = np.radians(sighting.orientation)
        half = np.round(8 * np.array([np.cos(angle), -np.sin(angle)])).astype(int)
        centre = np.array([right - 14, bottom - TAG_HEIGHT // 2])
        cv2.arrowedLine(
            picture, (centre - half).tolist(), (centre + half).tolist(), WHITE, 1, cv2.LINE_AA, 0, 0.45
        )
    return [left, top, right, bottom]


def with_sightings(
    frames: Iterator[Frame], sightings: Iterator[Sighting]
) -> Iterator[tuple[Frame, list[Sighting]]]:
    """Each frame with its boxes, which glide between the frames that were looked at."""
    groups = (list(group) for _, group in groupby(sightings, lambda sighting: sighting.frame))
    before: list[Sighting] = []
    after = next(groups, [])
    for frame in frames:
        while after and after[0].frame <= frame.moment.sequence:
            before, after = after, next(groups, [])
        now = frame.moment.offset_s
        ahead = {sighting.track: sighting for sighting in after}
        yield (
            frame,
            [_between(s, ahead.get(s.track), now) for s in before if now <= s.offset_s + s.duration_s],
        )


def _between(before: Sighting, after: Sighting | None, now: float) -> Sighting:
    if after is None or after.offset_s <= before.offset_s:
        return before
    share = (now - before.offset_s) / (after.offset_s - before.offset_s)
    box = tuple(round(a + share * (b - a)) for a, b in zip(before.box, after.box, strict=True))
    return before.model_copy(update={"box": box})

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

LONGEST_SIDE = 1280
UNKNOWN = (120, 120, 120)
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
    for sighting in sorted(sightings, key=lambda sighting: sighting.box[3]):  # The nearest ends up on top.
        left, top, right, bottom = (round(edge * scale) for edge in sighting.box)
        colour = colour_of(sighting.animal)
        cv2.rectangle(picture, (left, top), (right, bottom), colour, 2)
        doing = "" if sighting.behaviour == "unknown" else f" · {sighting.behaviour}"
        _tag(picture, (sighting.animal or "unknown") + doing, sighting.orientation, (left - 1, top), colour)
    return picture


def _tag(
    picture: Picture,
    text: str,
    orientation: float | None,
    corner: tuple[int, int],
    colour: tuple[int, int, int],
) -> None:
    (text_width, _), _ = cv2.getTextSize(text, FONT, 0.55, 1)
    width = text_width + (12 if orientation is None else 34)
    left, bottom = max(0, min(corner[0], picture.shape[1] - width)), max(24, corner[1])
    white = (255, 255, 255)
    cv2.rectangle(picture, (left, bottom - 24), (left + width, bottom), colour, -1)
    cv2.putText(picture, text, (left + 6, bottom - 7), FONT, 0.55, white, 1, cv2.LINE_AA)
    if orientation is not None:
        half = 8 * np.array([np.cos(np.radians(orientation)), -np.sin(np.radians(orientation))])
        tail, head = (
            np.round((left + width - 14, bottom - 12) + way * half).astype(int).tolist() for way in (-1, 1)
        )
        cv2.arrowedLine(picture, tail, head, white, 1, cv2.LINE_AA, tipLength=0.45)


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

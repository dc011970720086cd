"""Night, overhead and crowded views, in which the detector misses animals or takes two for one.

The scout, a compact segmenter that has seen such views in the simulator, looks at several sizes. The detector
looks again with the contrast evened out, in tiles or turned round. What they agree on adds up.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from herdmark.arrays import Array, Mask, Picture
from herdmark.vision.contrast import normalised
from herdmark.vision.cutout import box_of, resized, shrunk
from herdmark.vision.detections import SURE, areas, box_iou
from herdmark.vision.segmenter import CompactSegmenter, chances

# The scout knows animals over a range of about three in size.
NEAR_SIDES, FAR_SIDES = (216, 288, 400), (576, 864, 1152)
NEAR = 0.05  # of the picture, that a near animal's box takes
SCRAP = 0.15  # of a near animal's box: anything smaller beside her is a head or a hoof
MASK_SIDE = 640
SAME_BOX = 0.55
ECHO = 0.5  # what a further look by the same model counts for
MIN_SCORE, GLIMPSE = 0.5, 0.3
TILES = [(x, y, x + 0.6, y + 0.6) for x in (0, 0.4) for y in (0, 0.4)]
WHOLE = (0.0, 0.0, 1.0, 1.0)

Detector = Callable[[Picture], tuple[Array, Array]]


@dataclass(frozen=True)
class Guess:
    box: Array  # as fractions of the picture
    score: float
    mask: Mask | None = None  # the scout's, at MASK_SIDE


def scouted(scout: CompactSegmenter, picture: Picture, boxes: Array) -> tuple[list[Guess], bool]:
    """Its guesses, best first, and whether the animals are near. `boxes` are the detector's sure ones.

    Seen too large an animal falls into pieces, and seen too small a row of them runs together.
    """
    glance = _looked(scout, picture, NEAR_SIDES[1], mirrored=False)
    largest = max((areas(guess.box) for guess in glance if guess.score >= GLIMPSE), default=0)
    if near := bool(largest > NEAR and (areas(boxes) < NEAR).sum() < 3):
        looks = [glance, *(_looked(scout, picture, side, mirrored=True) for side in NEAR_SIDES[::2])]
    else:
        sides = [side for side in FAR_SIDES if side <= max(FAR_SIDES[1], 1.5 * max(picture.shape))]
        looks = [_looked(scout, picture, side, mirrored=n == 1) for n, side in enumerate(sides)]
    least = SCRAP * largest * near
    guesses = [replace(g, score=_support(g, looks)) for look in looks for g in look if areas(g.box) > least]
    return sorted(guesses, key=lambda guess: -guess.score), near


def _looked(scout: CompactSegmenter, picture: Picture, side: int, mirrored: bool) -> list[Guess]:
    shape, way = shrunk(picture, MASK_SIDE).shape[:2], -1 if mirrored else 1
    masks, scores = scout.masks(picture[:, ::way], side, shape)
    pairs = zip((mask[:, ::way] for mask in masks), chances(scout.trust, scores), strict=True)
    return [Guess(box_of(mask) / np.tile(shape[::-1], 2), score, mask) for mask, score in pairs]


def is_missed(guesses: list[Guess], boxes: Array) -> bool:
    """Whether the detector's sure boxes leave out many of the animals that the scout sees."""
    seen = np.array([guess.box for guess in apart(guesses, SURE if len(boxes) else MIN_SCORE)])
    return bool((box_iou(seen, boxes).max(1, initial=0) < 0.4).sum() > min(2, len(boxes) / 3))


def second_look(
    picture: Picture, guesses: list[Guess], near: bool, first: tuple[Array, Array], detect: Detector
) -> list[Guess]:
    """Best first. `first` is what the detector found in the picture as it is."""
    tiled = bool(apart(guesses, SURE)) and not near
    views = [(WHOLE, 0), *((tile, 0) for tile in TILES)] if tiled else [(WHOLE, turns) for turns in range(4)]
    evened = normalised(picture)
    looks = [list(_detected(evened, window, turns, detect)) for window, turns in views]
    looks.append([Guess(box, float(score)) for box, score in zip(*first, strict=True)])
    merged = [replace(g, score=1 - (1 - g.score) * (1 - _support(g, looks))) for g in guesses]
    # Alone, the detector must say so twice, and is believed only where the scout has nobody.
    alone = [replace(g, score=_support(g, looks, skip=1)) for look in looks for g in look]
    by_score = (
        sorted((g for g in some if g.score >= MIN_SCORE), key=lambda g: -g.score) for some in (merged, alone)
    )
    scouts, detectors = apart(next(by_score), MIN_SCORE), next(by_score)
    taken = [guess.box for guess in scouts if guess.score >= SURE]
    for guess in detectors:
        if not (_shared(guess.box, np.array(taken)) > 0.5).any():
            taken.append(guess.box)
            scouts.append(guess)
    return sorted(scouts, key=lambda guess: -guess.score)


def apart(guesses: list[Guess], least: float) -> list[Guess]:
    """Of the scout's guesses, best first, those that are neither a part of a better one nor hold one."""
    kept: list[Guess] = []
    masks: list[Mask] = []
    for guess in guesses:
        mask = guess.mask
        if guess.score < least or mask is None:
            continue
        if all((mask & other).sum() < 0.4 * min(mask.sum(), other.sum()) for other in masks):
            kept.append(guess)
            masks.append(mask)
    return kept


def outlined(guess: Guess, fine: Mask) -> Mask:
    """The finer mask, unless it is of something else than the scout saw."""
    if guess.mask is None:
        return fine
    own: Mask = resized(guess.mask.astype(np.float32), *fine.shape[::-1]) > 0.5
    return fine if (own & fine).sum() > 0.6 * (own | fine).sum() else own


def _support(guess: Guess, looks: list[list[Guess]], skip: int = 0) -> float:
    """The chance that not all of the looks which have this box are wrong."""
    scores = [
        max(
            (
                other.score
                for other, same in zip(
                    look, box_iou(guess.box, np.array([g.box for g in look]))[0] > SAME_BOX, strict=True
                )
                if same
            ),
            default=0.0,
        )
        for look in looks
    ]
    best, *others = [*sorted(scores, reverse=True)[skip:], 0.0]
    return float(1 - (1 - best) * np.prod(1 - ECHO * np.array(others)))


def _detected(picture: Picture, window: tuple[float, ...], turns: int, detect: Detector) -> Iterator[Guess]:
    left, top, right, bottom = np.multiply(window, np.tile(picture.shape[1::-1], 2)).astype(int)
    boxes, scores = detect(np.ascontiguousarray(np.rot90(picture[top:bottom, left:right], turns)))
    for _ in range(turns):
        boxes = boxes[:, [3, 0, 1, 2]] * (-1, 1, -1, 1) + (1, 0, 1, 0)
    boxes = boxes * np.tile(np.subtract(window[2:], window[:2]), 2) + np.tile(window[:2], 2)
    is_cut = ((np.abs(boxes - window) < 0.005) & np.not_equal(window, WHOLE)).any(1)
    return (Guess(box, float(score)) for box, score in zip(boxes[~is_cut], scores[~is_cut], strict=True))


def _shared(box: Array, others: Array) -> Array:
    """The share of the smaller of two boxes that lies in the other."""
    overlap, sizes = box_iou(box, others)[0], areas(others.reshape(-1, 4))
    share: Array = overlap / (1 + overlap) * (sizes + areas(box)) / np.minimum(sizes, areas(box))
    return share

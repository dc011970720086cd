"""The compact segmenter. In one pass each pixel says whether it is on an animal, and where her middle is."""

import cv2
import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn

from herdmark.arrays import Array, Mask, Picture
from herdmark.vision.backbone import as_batch
from herdmark.vision.cutout import resized, shrunk
from herdmark.vision.detections import Detections
from herdmark.vision.instances import MIN_PIXELS, WORKING_SIDE, detections_from
from herdmark.vision.pyramid import Pyramid, fitted

# Logits of being on an animal and of pointing well; her log radius; the way to her middle; her axis.
BODY, POINTING, RADIUS, OFFSET, AXIS = 0, 1, 2, slice(3, 5), slice(5, 7)
USUAL_RADIUS = 8.0  # in cells of the maps
TOGETHER = 0.5  # Votes within this share of her radius are for one animal.
ONE_BODY, ONE_BODY_FILLS = 1.2, 1.3  # how far apart her parts' middles are, in radii; their area, in discs
MIN_SCORE = 0.3
MAX_ANIMALS = 200
MOST_SEEDS = 10 * MAX_ANIMALS  # A spoilt network may have every cell point elsewhere.


class CompactSegmenter(nn.Module):
    trust: Tensor  # the slope and offset that make a score a probability

    def __init__(self, side: int, pretrained: bool = False) -> None:
        super().__init__()
        self.input_size = (side * 9 // 16, side)
        self.pyramid = Pyramid(7, pretrained)
        self.register_buffer("trust", torch.tensor([10.0, -4.0]))

    def forward(self, batch: Tensor) -> Tensor:
        maps: Tensor = self.pyramid(batch)
        return maps

    def find_in_each(self, sources: list[Picture]) -> list[Detections]:
        found = []
        for source in sources:
            picture = shrunk(source, WORKING_SIDE)
            masks, scores = self.masks(picture, self.input_size[1], picture.shape[:2])
            scores, scale = chances(self.trust, scores), max(source.shape) / max(picture.shape)
            kept = np.flatnonzero(scores >= MIN_SCORE)
            found.append(detections_from(picture, [masks[n] for n in kept], scores[kept], scale))
        return found

    @torch.inference_mode()
    def masks(self, picture: Picture, side: int, shape: tuple[int, ...]) -> tuple[list[Mask], Array]:
        """As seen at this `side`, in this `shape`, and with their raw scores."""
        maps = self(as_batch([fitted(picture, side)], self))[0].cpu().numpy()
        owners, scores = gathered(maps)
        height, width = shape
        inside = resized(maps[BODY], width, height) > 0
        owners = cv2.resize(reach_of(owners), (width, height), interpolation=cv2.INTER_NEAREST_EXACT) * inside
        kept = np.flatnonzero(
            np.bincount(owners.ravel(), minlength=len(scores) + 1)[1:]
            >= MIN_PIXELS * min(1, owners.size / picture[..., 0].size)
        )
        return [owners == n + 1 for n in kept], scores[kept]


def chances(trust: Tensor, scores: Array) -> Array:
    slope, offset = trust.tolist()
    probabilities: Array = expit(slope * scores + offset)
    return probabilities


def reach_of(owners: Array) -> Array:
    """Each animal's cells, and the free ones beside them, through which her outline may run."""
    return np.where(owners > 0, owners, cv2.dilate(owners, np.ones((3, 3), np.uint8)))


def gathered(maps: Array) -> tuple[Array, Array]:
    """Each cell's animal, counted from 1, and each animal's score. A rail across her does not part her."""
    cells = np.nonzero(maps[BODY] > 0)
    values = maps[: AXIS.stop, cells[0], cells[1]]
    sure, radii = expit(values[POINTING]), _radii(values)
    middles = np.array(cells[::-1], np.float32) + USUAL_RADIUS * values[OFFSET]
    votes = np.vstack([radii, middles, values[AXIS]])
    free, distances, scores = np.ones(len(sure), bool), [], list[float]()
    untried = free.copy()
    for _ in range(MOST_SEEDS):
        if not (untried := untried & free).any() or len(scores) == MAX_ANIMALS:
            break
        members = np.arange(len(sure)) == (seed := np.argmax(np.where(untried, sure, -1)))
        for _ in range(3):
            mean = votes.compress(members, 1).mean(1, keepdims=True)
            radius, (_, dx, dy, du, dv) = mean[0, 0], (votes - mean) ** 2
            apart = np.sqrt(dx + dy) / radius + 0.2 * np.sqrt(du + dv)
            members = free & (apart < TOGETHER)
            members[seed] = True
        untried &= ~members
        if (filled := members.sum() / (np.pi * radius**2)) > 0.15:
            free &= ~members
            distances.append(apart)
            scores.append(sure[members].mean() * np.sqrt(min(1, filled / 0.8)))
    owners = np.zeros(maps.shape[1:], np.uint16)
    if scores:
        owners[cells] = (np.argmin(distances, 0) + 1) * (np.min(distances, 0) < 2 * TOGETHER)
    return owners, np.array(scores)


def mended(maps: Array, owners: Array, scores: Array) -> Array:
    """Joins parts that disagree a little about her middle, but are too small to be two animals."""
    cells = np.nonzero(owners)
    values, parts = maps[: OFFSET.stop, cells[0], cells[1]], owners[cells] - 1
    areas = np.bincount(parts, minlength=len(scores))
    votes = (_radii(values), *(cells[::-1] + USUAL_RADIUS * values[OFFSET]))
    radii, x, y = (np.bincount(parts, vote, len(scores)) / areas.clip(1) for vote in votes)
    wholes, order = np.arange(len(scores)), np.argsort(-scores)
    for place, part in enumerate(order):
        better = order[:place]
        radius = np.maximum(radii[better], radii[part]).clip(1)
        apart = np.hypot(x[better] - x[part], y[better] - y[part]) / radius
        fits = areas[wholes[better]] + areas[part] < ONE_BODY_FILLS * np.pi * radius**2
        if (hers := np.flatnonzero(fits & (apart < ONE_BODY))).size:
            wholes[part] = wholes[better[hers[apart[hers].argmin()]]]
            areas[wholes[part]] += areas[part]
    joined: Array = np.append(0, wholes + 1).astype(owners.dtype)[owners]
    return joined


def _radii(values: Array) -> Array:
    radii: Array = USUAL_RADIUS * np.exp(values[RADIUS].clip(-8, 8))  # A spoilt network's would overflow.
    return radii

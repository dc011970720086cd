"""The student: masks, keypoints and behaviour in one pass.

Its trunk is pretrained, never changed, and the same for every camera. So a camera's own part is small, learns
in minutes, and pictures of different cameras share a pass through the trunk.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn
from torch.nn import functional

from herdmark.arrays import Array, Picture
from herdmark.vision.backbone import MEAN, STD, best_device, dilated_block, timm_network
from herdmark.vision.cutout import shrunk
from herdmark.vision.detections import Detections
from herdmark.vision.hub import MOBILENET
from herdmark.vision.instances import MIN_PIXELS, Patch, boxes_of, cut_out
from herdmark.vision.pyramid import fitted
from herdmark.vision.runtime import tuned
from herdmark.vision.scenery import GLANCE, KNOWN_GLANCES
from herdmark.vision.segmenter import (
    BODY,
    MIN_SCORE,
    RADIUS,
    USUAL_RADIUS,
    chances,
    gathered,
    mended,
    reach_of,
)
from herdmark.vision.skeleton import BACK, TAIL, WITHERS
from herdmark.vision.view import DIRECTIONS, Posture

# After the segmenter's maps: the way from her middle to each keypoint in her radii, and behaviour's logits.
POINTS, BEHAVIOUR = slice(7, 19), slice(19, 22)
LEVELS = (24, 40, 112, 160)  # the trunk's features, at strides 4 to 32
SHARPNESS = 12.0  # of her direction, when her whole back is seen


class Trunk(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self) -> None:
        super().__init__()
        network = timm_network(MOBILENET)
        blocks = list(network.get_submodule("blocks").children())
        stem = [network.get_submodule("conv_stem"), network.get_submodule("bn1")]
        parts = ([*stem, *blocks[:2]], blocks[2:3], blocks[3:5], blocks[5:6])
        self.stages = nn.ModuleList(nn.Sequential(*part) for part in parts)
        self.register_buffer("mean", 255 * torch.tensor(MEAN)[:, None, None])
        self.register_buffer("std", 255 * torch.tensor(STD)[:, None, None])

    def forward(self, pictures: Tensor) -> list[Tensor]:
        batch = (pictures.permute(0, 3, 1, 2).float() - self.mean) / self.std
        return [batch := stage(batch) for stage in self.stages]


@cache
def _trunk() -> Trunk:
    return tuned(Trunk().requires_grad_(False).eval().to(best_device()), sides=(1, 2))


def features(pictures: Sequence[Picture]) -> list[Tensor]:
    """Of pictures of one size."""
    levels: list[Tensor] = _trunk()(torch.from_numpy(np.stack(pictures)).to(best_device()))
    return levels


@dataclass(frozen=True)
class Found:
    """The animals in a picture, before any is cut out of it."""

    picture: Picture
    scale: float  # how many of the source's pixels one of its own spans
    patches: list[Patch]
    scores: Array
    keypoints: Array  # n × 6 × 2, in its own pixels
    postures: list[Posture]

    @property
    def boxes(self) -> Array:
        return boxes_of(self.patches) * self.scale

    def detections(self, wanted: Sequence[int] | None = None) -> Detections:
        wanted = range(len(self.patches)) if wanted is None else wanted
        cut = cut_out(self.picture, self.patches, self.scores, self.scale, wanted)
        return replace(cut, postures=[self.postures[index] for index in wanted])


class Student(nn.Module):
    trust: Tensor  # the slope and offset that make a score a probability
    glances: Tensor  # of the scenery that it was taught on

    def __init__(self, side: int) -> None:
        super().__init__()
        self.input_size = (side * 9 // 16, side)
        self.needed = side * 3 // 2  # the long side of a picture that is fine enough to cut coats from
        widths = (24, 48, 96, 96)
        self.laterals = nn.ModuleList(
            nn.Sequential(nn.Conv2d(given, width, 1, bias=False), nn.BatchNorm2d(width))
            for given, width in zip(LEVELS, widths, strict=True)
        )
        self.blocks = nn.ModuleList(
            [
                nn.Sequential(*dilated_block(24, 1, 24)),
                *(nn.Sequential(*dilated_block(w, 1, w), *dilated_block(w, 2, w)) for w in widths[1:]),
            ]
        )
        self.narrowings = nn.ModuleList(map(nn.Conv2d, widths[1:], widths[:-1], (1, 1, 1)))
        self.coarse, self.fine = nn.Conv2d(48, BEHAVIOUR.stop, 1), nn.Conv2d(24, BEHAVIOUR.stop, 1)
        self.register_buffer("trust", torch.tensor([10.0, -4.0]))
        self.register_buffer("glances", torch.zeros(KNOWN_GLANCES, GLANCE))

    def forward(self, *levels: Tensor) -> Tensor:
        merged: list[Tensor] = []
        for n in reversed(range(len(levels))):
            here = self.laterals[n](levels[n])
            if merged:
                here = here + _doubled(self.narrowings[n](merged[-1]))
            merged.append(here + self.blocks[n](here))
        maps: Tensor = self.fine(merged[-1]) + _doubled(self.coarse(merged[-2]))
        return maps

    def find_in_each(self, sources: list[Picture]) -> list[Detections]:
        return [found.detections() for found in look([self] * len(sources), sources)]


@torch.inference_mode()
def look(students: Sequence[Student], sources: Sequence[Picture]) -> list[Found]:
    """Each student at its own picture."""
    pictures = [_reduced(source, student.needed) for student, source in zip(students, sources, strict=True)]
    inputs = [
        fitted(picture, student.input_size[1]) for student, picture in zip(students, pictures, strict=True)
    ]
    found = {}
    for shape in {given.shape for given in inputs}:
        alike = [n for n, given in enumerate(inputs) if given.shape == shape]
        levels = features([inputs[n] for n in alike])
        for row, n in enumerate(alike):
            maps = students[n](*(level[row : row + 1] for level in levels))
            found[n] = _read(
                students[n],
                maps[0].cpu().numpy(),
                pictures[n],
                max(sources[n].shape) / max(pictures[n].shape),
            )
    return [found[n] for n in range(len(sources))]


def _reduced(source: Picture, needed: int) -> Picture:
    """By a whole factor, which is quick."""
    return shrunk(source, max(source.shape) // max(1, max(source.shape) // needed))


def _read(student: Student, maps: Array, picture: Picture, scale: float) -> Found:
    (owners, raw), cell = gathered(maps), np.divide(picture.shape[1::-1], maps.shape[:0:-1])
    reach = reach_of(owners := mended(maps, owners, raw))
    patches, scores, keypoints, postures = [], [], [], []
    for number, score in enumerate(chances(student.trust, raw), 1):
        cells = np.nonzero(owners == number)
        if score < MIN_SCORE or not len(cells[0]):
            continue
        patch = _outlined(np.where(reach == number, maps[BODY].clip(-3, 3), -3), cell)
        if np.count_nonzero(patch.mask) >= MIN_PIXELS:
            mean = maps[:, cells[0], cells[1]].mean(1)
            ways = mean[POINTS].reshape(-1, 2)
            places = np.mean(cells, 1)[::-1] + 0.5 + ways * USUAL_RADIUS * np.exp(mean[RADIUS])
            patches.append(patch)
            scores.append(score)
            keypoints.append(places * cell)
            postures.append(Posture(softmax(mean[BEHAVIOUR]), _directions(ways[WITHERS] - ways[TAIL])))
    return Found(picture, scale, patches, np.array(scores), np.reshape(keypoints, (-1, 6, 2)), postures)


def _outlined(logits: Array, cell: Array) -> Patch:
    """From the maps' cells to the picture's pixels, around her alone."""
    x, y, width, height = cv2.boundingRect((logits > 0).view(np.uint8))
    corners = np.clip([(x - 1, y - 1), (x + width + 1, y + height + 1)], 0, logits.shape[::-1])
    first, last = (corners * cell).round().astype(int)
    to_cells = np.column_stack([np.diag(1 / cell), (first + 0.5) / cell - 0.5])
    how = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    large = cv2.warpAffine(logits, to_cells, (last - first).tolist(), None, how, cv2.BORDER_REPLICATE)
    return Patch.of(large > 0, *first.tolist())


def _directions(back: Array) -> Array:
    """If her head could be at either end, tail and withers are put near her middle, and no way is likely."""
    along = back[0] * np.cos(np.radians(DIRECTIONS)) - back[1] * np.sin(np.radians(DIRECTIONS))
    directions: Array = softmax(SHARPNESS * along * np.hypot(*back) / BACK**2)
    return directions


def _doubled(features: Tensor) -> Tensor:
    doubled: Tensor = functional.interpolate(features, scale_factor=2.0, mode="bilinear")
    return doubled

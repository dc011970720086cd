"""Skeletons: assembled from the pose network's maps, and joined to segments (coat paper, 2.3 and 2.4)."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.optimize import linear_sum_assignment

from herdmark.arrays import Array
from herdmark.vision.detections import Detections
from herdmark.vision.view import DIRECTIONS, Posture, angle_between

KEYPOINTS = ("withers", "tail_implant", "left_hip", "right_hip", "head", "nose")
WITHERS, TAIL, LEFT_HIP, RIGHT_HIP, HEAD, NOSE = range(6)
MIRRORED = [WITHERS, TAIL, RIGHT_HIP, LEFT_HIP, HEAD, NOSE]
# Parent and child. A tree on six points has five links, and the paper does not name its sixth. Ours joins the
# hips, and finds a right hip that the withers missed.
LINKS = (
    (WITHERS, TAIL),
    (WITHERS, LEFT_HIP),
    (WITHERS, RIGHT_HIP),
    (WITHERS, HEAD),
    (HEAD, NOSE),
    (LEFT_HIP, RIGHT_HIP),
)
LOCATION, ASSOCIATION, BEHAVIOUR = slice(0, 6), slice(6, 30), slice(30, 33)
GAMMA = 16.0  # the cells that an association of 1 stands for
BACK = 1.8  # from tail to withers when she is broadside on, in radii of a disc of her area
MIN_PEAK = 0.2
MAX_PEAKS = 200


@dataclass(frozen=True)
class Skeletons:
    keypoints: Array  # n × 6 × 2, in pixels; NaN where not seen
    behaviours: Array  # n × 3 probabilities of the BEHAVIOURS; all 0 where not known

    @property
    def orientations(self) -> Array:
        """From the tail to the withers, or failing that from the hips; NaN if neither was seen."""
        hips = np.ma.masked_invalid(self.keypoints[:, [LEFT_HIP, RIGHT_HIP]]).mean(1).filled(np.nan)
        rear = np.where(np.isnan(self.keypoints[:, TAIL]), hips, self.keypoints[:, TAIL])
        dx, dy = (self.keypoints[:, WITHERS] - rear).T
        angles: Array = np.degrees(np.arctan2(-dy, dx)) % 360
        return angles


def assembled(maps: Array) -> Skeletons:
    """In cells of the maps, whose behaviour channels are probabilities."""
    peaks = [_peaks(heat) for heat in maps[LOCATION]]
    offsets = GAMMA * maps[ASSOCIATION].reshape(len(LINKS), 2, 2, *maps.shape[1:])  # link, way, x or y
    chosen = np.full((len(peaks[WITHERS]), len(KEYPOINTS)), -1)
    chosen[:, WITHERS] = np.arange(len(chosen))
    for (parent, child), (down, up) in zip(LINKS, offsets, strict=True):
        seeking = np.flatnonzero((chosen[:, parent] >= 0) & (chosen[:, child] < 0))
        free = np.setdiff1d(np.arange(len(peaks[child])), chosen[:, child])
        parents, children = peaks[parent][chosen[seeking, parent]], peaks[child][free]
        spans = children - parents[:, None]
        misses = np.linalg.norm(spans - _at(down, parents)[:, None], axis=2)
        misses = (misses + np.linalg.norm(spans + _at(up, children), axis=2)) / 2
        slack = 2 + 0.5 * np.linalg.norm(spans, axis=2) - misses
        for row, column in zip(*linear_sum_assignment(slack.clip(0), maximize=True), strict=True):
            if slack[row, column] > 0:
                chosen[seeking[row], child] = free[column]
    points = [
        np.vstack([found, np.full(2, np.nan)])[column] for found, column in zip(peaks, chosen.T, strict=True)
    ]
    return Skeletons(np.stack(points, 1), _at(maps[BEHAVIOUR], peaks[WITHERS]))


def joined(detections: Detections, skeletons: Skeletons) -> Detections:
    """A segment that holds the withers of just one skeleton takes its posture from that."""
    assert detections.postures is not None, "they are what a segment with no skeleton keeps"
    postures, orientations = list(detections.postures), skeletons.orientations
    for index, posture in enumerate(postures):
        if len(held := np.flatnonzero(detections.holds(index, skeletons.keypoints[:, WITHERS]))) == 1:
            nearness = np.exp(-0.5 * (angle_between(DIRECTIONS, orientations[held[0]]) / 11) ** 2)
            directions = posture.directions if np.isnan(nearness).any() else nearness / nearness.sum()
            postures[index] = Posture(skeletons.behaviours[held[0]], directions)
    return replace(detections, postures=postures)


def _peaks(heat: Array) -> Array:
    smooth = ndimage.gaussian_filter(heat, 0.7) + np.linspace(0, 1e-6, heat.size).reshape(
        heat.shape
    )  # no ties
    rows, columns = np.nonzero((smooth == ndimage.maximum_filter(smooth, 7)) & (smooth > MIN_PEAK))
    peaks: Array = np.column_stack([columns, rows])[np.argsort(-smooth[rows, columns])[:MAX_PEAKS]]
    return peaks


def _at(maps: Array, cells: Array) -> Array:
    values: Array = maps[:, cells[:, 1], cells[:, 0]].T
    return values

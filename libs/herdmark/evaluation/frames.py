"""How well animals are found, outlined, counted and read in labelled frames."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from pydantic import BaseModel
from scipy.optimize import linear_sum_assignment

from herdmark.arrays import Array
from herdmark.labels.scene import Runs, Scene, mask_of, runs_of
from herdmark.vision.contrast import is_infrared
from herdmark.vision.detections import SURE, Detections
from herdmark.vision.skeleton import HEAD, Skeletons
from herdmark.vision.view import angle_between


class Share(BaseModel):
    count: int = 0
    of: int = 0

    @property
    def value(self) -> float:
        return self.count / max(self.of, 1)

    def add(self, count: int | bool | np.bool_, of: int = 1) -> None:
        self.count, self.of = self.count + int(count), self.of + of


class FrameEvaluation(BaseModel):
    frames: int
    mask_ap50: float | None = None
    surely_found: Share = Share()  # sure detections, up to as many as have a mask
    exact_count: Share = Share()  # of frames
    found_by_day: Share = Share()  # of the animals with a skeleton
    found_at_night: Share = Share()
    false_animals: Share = Share()  # against frames, outside what is ignored
    behaviour_right: Share = Share()  # of those found: standing or lying
    orientation_right: Share = Share()  # within 45°
    doubtful: Share = Share()  # frames on which the segmenter says that it is unreliable


def evaluate_frames(scenes: Sequence[Scene], found: Sequence[Detections]) -> FrameEvaluation:
    result, pairs = FrameEvaluation(frames=len(scenes)), list(zip(scenes, found, strict=True))
    for scene, detections in pairs:
        picture = scene.picture
        counted = np.flatnonzero(detections.scores >= SURE)
        result.doubtful.add(detections.doubtful)
        if scene.masks is not None:
            result.surely_found.add(min(len(counted), len(scene.masks)), len(scene.masks))
        if scene.count is not None:
            result.exact_count.add(len(counted) == scene.count)
        if scene.skeletons is not None:
            matches = matched(scene.skeletons, detections, counted)
            night = is_infrared(picture)
            (result.found_at_night if night else result.found_by_day).add(
                len(matches), len(scene.skeletons.keypoints)
            )
            ignored = mask_of(scene.ignored) if scene.ignored else np.zeros(picture.shape[:2], bool)
            spare = set(counted.tolist()) - set(matches.values())
            result.false_animals.add(
                sum(ignored[detections.mask(n, ignored.shape)].mean() < 0.5 for n in spare)
            )
            _read_postures(scene.skeletons, detections, matches, result)
    if outlined := [(scene, detections) for scene, detections in pairs if scene.masks is not None]:
        result.mask_ap50 = round(_average_precision(outlined), 4)
    return result


def matched(skeletons: Skeletons, detections: Detections, among: Array) -> dict[int, int]:
    """Skeleton → detection, one to one. A mask must hold half or more of her withers, hips and tail."""
    backs = skeletons.keypoints[:, :HEAD]
    held = np.zeros((len(backs), len(among)))
    for column, index in enumerate(among):
        on_her = detections.holds(index, backs.reshape(-1, 2)).reshape(-1, HEAD)
        held[:, column] = on_her.sum(1) / np.isfinite(backs[..., 0]).sum(1).clip(1)
    pairs = zip(*linear_sum_assignment(held * (held >= 0.5), maximize=True), strict=True)
    return {int(row): int(among[column]) for row, column in pairs if held[row, column] >= 0.5}


def _read_postures(
    truth: Skeletons, detections: Detections, matches: dict[int, int], result: FrameEvaluation
) -> None:
    """An answer of "unknown" counts as wrong."""
    for row, index in matches.items():
        assert detections.postures is not None
        view, orientation = detections.postures[index].view, truth.orientations[row]
        if truth.behaviours[row].any():
            result.behaviour_right.add(
                view.behaviour == ("standing" if truth.behaviours[row, 0] else "lying")
            )
        if np.isfinite(orientation):
            result.orientation_right.add(
                view.orientation is not None and bool(angle_between(view.orientation, orientation) <= 45)
            )


def masks_in(detections: Detections, shape: tuple[int, ...]) -> list[Runs]:
    return [runs_of(detections.mask(index, shape)) for index in range(len(detections))]


def _average_precision(pairs: list[tuple[Scene, Detections]]) -> float:
    """COCO's, for masks, at an overlap of 0.5."""
    images, true, guessed = [], [], []
    for number, (scene, detections) in enumerate(pairs):
        height, width = scene.picture.shape[:2]
        images.append({"id": number, "height": height, "width": width})
        of_it = {"image_id": number, "category_id": 1, "area": 1, "iscrowd": 0}
        true += [{**of_it, "segmentation": mask} for mask in scene.masks or []]
        true += [{**of_it, "segmentation": scene.ignored, "iscrowd": 1}] if scene.ignored else []
        scored = zip(masks_in(detections, (height, width)), detections.scores.tolist(), strict=True)
        guessed += [{**of_it, "segmentation": mask, "score": score} for mask, score in scored]
    with redirect_stdout(io.StringIO()):  # It prints its progress.
        indexes = [COCO(), COCO()]
        for index, annotations in zip(indexes, (true, guessed), strict=True):
            numbered = [{**annotation, "id": n} for n, annotation in enumerate(annotations, 1)]
            index.dataset = {"images": images, "annotations": numbered, "categories": [{"id": 1}]}
            index.createIndex()
        scoring = COCOeval(*indexes, "segm")
        scoring.params.iouThrs = np.array([0.5])
        scoring.evaluate()
        scoring.accumulate()
    return float(scoring.eval["precision"][0, :, 0, 0, -1].clip(0).mean())

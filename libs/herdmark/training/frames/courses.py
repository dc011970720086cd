"""Segmentation and pose models: trained on labelled frames, the teacher's labels or the simulator."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from itertools import islice
from pathlib import Path

import torch
from pycocotools import mask as rle

from herdmark.arrays import Picture
from herdmark.errors import HerdmarkError
from herdmark.evaluation.frames import FrameEvaluation, evaluate_frames
from herdmark.frames.files import files_under
from herdmark.herd.farm import Farm
from herdmark.labels.folders import labelled, scene_of
from herdmark.labels.scene import Scene, runs_of
from herdmark.pipeline.identify import sources_in
from herdmark.pipeline.local import LocalStages
from herdmark.training.course import Course
from herdmark.training.frames.pose_lesson import PoseLesson
from herdmark.training.frames.segment_lesson import CompactSegmentLesson, PaperSegmentLesson
from herdmark.training.frames.teaching import fitted_trust, labelled_by
from herdmark.training.gate import KEPT_SHARE, Check
from herdmark.training.lesson import Lesson
from herdmark.vision.detections import Detections
from herdmark.vision.segmenter import CompactSegmenter
from herdmark.vision.teacher import Teacher
from herdmark.weights.teacher import default_teacher, remembering

MIN_FRAMES, MIN_ANIMALS = 3, 15
MAX_EVIDENCE = 100  # frames
VALIDATION, TEST = {"val", "valid", "validation"}, {"test", "testing"}
TAUGHT_FRAMES = 150
LEAST_AP = 0.3
AGREEMENT = 0.9  # with the teacher, whose own labels cannot show it to be any better


class FrameCourse(Course[Scene]):
    needs = f"{MIN_FRAMES} labelled frames with {MIN_ANIMALS} animals, held out or given with --check"
    labels: str

    @abstractmethod
    def animals_in(self, scene: Scene) -> int | None:
        """None if it lacks this family's labels."""

    @abstractmethod
    def figure(self, evaluation: FrameEvaluation) -> float: ...

    def read(self, farm: Farm, data: Path | None) -> tuple[list[Scene], list[Scene]]:
        """Folders named val are held out, and those named test are left alone."""
        if data is None:
            return [], []
        parts: tuple[list[Scene], list[Scene]] = ([], [])
        for file, path, labels in self.track(labelled(data), "Checking"):
            folders = {part.lower().rstrip("0123456789") for part in path.relative_to(data).parts[:-1]}
            if not folders & TEST and self.animals_in(scene := scene_of(file, path, labels)) is not None:
                parts[bool(folders & VALIDATION)].append(scene)
        training, held = parts
        self._require_animals(training, data)
        return (training, held[:MAX_EVIDENCE]) if held else self.divided(training)

    def read_evidence(self, farm: Farm, path: Path) -> list[Scene]:
        scenes = (scene_of(*found) for found in labelled(path))
        evidence = list(islice((s for s in scenes if self.animals_in(s) is not None), MAX_EVIDENCE))
        self._require_animals(evidence, path)
        return evidence

    def divided(self, examples: list[Scene]) -> tuple[list[Scene], list[Scene]]:
        """In three runs of frames, because a frame's neighbours are much like it."""
        length = min(max(1, round(self.recipe.held_out * len(examples) / 3)), MAX_EVIDENCE // 3)
        ends = [len(examples) * third // 3 for third in (1, 2, 3)] if len(examples) >= 2 * MIN_FRAMES else []
        held = {number for end in ends for number in range(end - length, end)}
        return [s for n, s in enumerate(examples) if n not in held], [examples[n] for n in sorted(held)]

    def fingerprint(self, example: Scene) -> tuple[bytes, bytes]:
        skeletons = example.skeletons and [array.tolist() for array in vars(example.skeletons).values()]
        return example.jpeg, repr((example.masks, skeletons, example.ignored)).encode()

    def is_enough(self, evidence: list[Scene]) -> bool:
        return len(evidence) >= MIN_FRAMES and sum(self.animals_in(s) or 0 for s in evidence) >= MIN_ANIMALS

    def merit(self, farm: Farm, weights: bytes, evidence: list[Scene]) -> float:
        return self.figure(self._evaluated(farm, weights, evidence))

    def _evaluated(self, farm: Farm, weights: bytes | None, evidence: list[Scene]) -> FrameEvaluation:
        """The farm's pipeline with these weights in it, or with none as it is."""
        models = farm.models | ({self.recipe.family: "new"} if weights else {})
        stages = LocalStages(
            self._taught, models, lambda key: weights if weights and key == "new" else farm.objects.get(key)
        )
        pictures = (scene.picture for scene in self.track(evidence, "Measuring"))
        return evaluate_frames(evidence, [stages.pose(p, stages.segment(p)) for p in pictures])

    @cached_property
    def _taught(self) -> Callable[[Picture], Detections]:
        """The gate shows it each frame twice. It is loaded only if it is asked."""
        return remembering(lambda picture: self._teacher.find(picture))

    @cached_property
    def _teacher(self) -> Teacher:
        return default_teacher()

    def _require_animals(self, scenes: list[Scene], path: Path) -> None:
        if not any(map(self.animals_in, scenes)):
            raise HerdmarkError(f"{path}: no animal in it has {self.labels}")


class PoseCourse(FrameCourse):
    labels = "keypoints, from a Kantool or COCO file"

    def animals_in(self, scene: Scene) -> int | None:
        return None if scene.skeletons is None else len(scene.skeletons.keypoints)

    def figure(self, evaluation: FrameEvaluation) -> float:
        shares = (evaluation.behaviour_right, evaluation.orientation_right)
        return sum(share.count for share in shares) / max(1, sum(share.of for share in shares))

    def lesson(self, examples: list[Scene]) -> Lesson:
        return PoseLesson(self.recipe, examples)

    def check(self, farm: Farm, weights: bytes, name: str, evidence: list[Scene]) -> Check:
        live, new = (self.figure(self._evaluated(farm, some, evidence)) for some in (None, weights))
        return Check(
            evidence=name, measure="the share of behaviours and orientations right", live=live, new=new
        )


class SegmentCourse(FrameCourse):
    labels = "a polygon, from a COCO or VIA file"

    def animals_in(self, scene: Scene) -> int | None:
        return None if scene.masks is None else len(scene.masks)

    def figure(self, evaluation: FrameEvaluation) -> float:
        return evaluation.mask_ap50 or 0.0

    def read(self, farm: Farm, data: Path | None) -> tuple[list[Scene], list[Scene]]:
        """Videos and pictures with no label file are labelled by the teacher."""
        if data is None or (data.is_dir() and any(labels.count is None for _, _, labels in labelled(data))):
            return super().read(farm, data)
        for file in files_under(data, frozenset({".json"})) if data.is_dir() else []:
            raise HerdmarkError(
                f"{file}: not a COCO or VIA file of polygons; move it away to have the teacher label"
            )
        teacher = LocalStages(self._teacher.find, {"posture": farm.models["posture"]}, farm.objects.get)
        scenes = labelled_by(teacher, sources_in([data]), None, TAUGHT_FRAMES, self.track)
        if not any(scene.masks for scene in scenes):
            raise HerdmarkError(f"{data}: it has no label file, and the teacher finds no animal in it")
        return self.divided(scenes)

    def lesson(self, examples: list[Scene]) -> Lesson:
        return (PaperSegmentLesson if self.recipe.network == "paper" else CompactSegmentLesson)(
            self.recipe, examples
        )

    def check(self, farm: Farm, weights: bytes, name: str, evidence: list[Scene]) -> Check:
        before, after = (self._evaluated(farm, some, evidence) for some in (None, weights))
        live, new, least = (
            self.figure(before),
            self.figure(after),
            AGREEMENT if evidence[0].by_teacher else LEAST_AP,
        )
        if evidence[0].by_teacher and "segment" not in farm.models:
            live = AGREEMENT
        veto = None
        if new < least:
            veto = f"it must reach {least}"
        elif after.surely_found.value < KEPT_SHARE * max(before.surely_found.value, new):
            veto = f"it is sure of only {after.surely_found.value:.0%} of the animals"
        return Check(evidence=name, measure="mask AP50", live=live, new=new, veto=veto)

    def calibrate(self, lesson: Lesson, examples: list[Scene]) -> None:
        """Makes a score the probability that its mask is an animal's. Their order stays as it is."""
        if isinstance(network := lesson.network, CompactSegmenter):
            scores, right = list[float](), list[bool]()
            for scene in examples[:MAX_EVIDENCE]:
                masks, raw = network.masks(picture := scene.picture, self.recipe.side, picture.shape[:2])
                overlaps = rle.iou(list(map(runs_of, masks)), scene.masks, [0] * len(scene.masks or []))
                scores += raw.tolist()
                right += [bool(row.max() >= 0.5) for row in overlaps] or [False] * len(masks)
            slope, offset = fitted_trust(scores, right, 1000)
            if slope > 0:
                network.trust.copy_(torch.tensor([slope, offset]))

"""From the teacher's labels on a camera's frames to its student, through the gate."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import torch
from pycocotools import mask as rle

from herdmark.arrays import Array
from herdmark.errors import HerdmarkError
from herdmark.herd import cameras, students
from herdmark.herd.farm import Farm
from herdmark.labels.scene import Scene
from herdmark.labels.taught import Agreement, pairs, scene_from
from herdmark.pipeline.identify import LONG_VIDEO, Options, Source, stream_of
from herdmark.pipeline.stages import Stages
from herdmark.stores.objects import MissingObjectError
from herdmark.stores.tables import now
from herdmark.training.cards import weight_file
from herdmark.training.course import Tracker, untracked
from herdmark.training.frames.student_lesson import StudentLesson
from herdmark.training.frames.teaching import fitted_trust, labelled_by, spread
from herdmark.training.gate import NOISE
from herdmark.training.loop import Training
from herdmark.training.recipe import Recipe
from herdmark.vision.detections import SURE
from herdmark.vision.pyramid import scale_to
from herdmark.vision.scenery import glance, is_familiar, varied
from herdmark.vision.student import Student, look
from herdmark.vision.view import Posture
from herdmark.weights.networks import network_of

FRAMES, FEWEST_FRAMES, FEWEST_ANIMALS = 60, 10, 15  # The last is of those held out.
AGREEMENT, OLD_HELD_EVERY = 0.85, 7
SIDES = (384, 512, 640, 768, 1024)
SMALL_ANIMAL = 30  # The side is the least at which she has this root of area.


class TooLittleError(HerdmarkError):
    pass


@dataclass(frozen=True)
class Outcome:
    """On frames that were held out."""

    weights: bytes = field(repr=False)
    frames: int
    agreement: float  # F1 of the boxes
    same_behaviour: float
    earlier: float | None  # on views that the students before it were taught on
    live: float | None  # the present student's agreement

    @property
    def passed(self) -> bool:
        enough = max(AGREEMENT, (self.live or 0) - NOISE)
        return self.agreement >= enough and all(
            share is None or share >= AGREEMENT for share in (self.same_behaviour, self.earlier)
        )

    def __str__(self) -> str:
        told = [
            f"on {self.frames} frames held out, it agrees with the teacher on {self.agreement:.0%} of boxes "
            f"and {self.same_behaviour:.0%} of behaviours, and needs {AGREEMENT:.0%} of each"
        ]
        others = {"on earlier views it has": self.earlier, "the present student has": self.live}
        return "; ".join(
            told + [f"{words} {share:.0%}" for words, share in others.items() if share is not None]
        )


def distil(
    farm: Farm,
    camera: str,
    recipe: Recipe,
    new: list[Scene],
    old: Sequence[Scene] = (),
    track: Tracker = untracked,
) -> Outcome:
    """It is compared with the present student on `new` frames, which that has not seen, and may take over."""
    runs = np.array_split(np.arange(len(new)), round(3 / recipe.held_out))  # Neighbours are near-copies.
    held = [new[n] for run in runs[len(runs) // 6 :: len(runs) // 3][:3] for n in run]
    if len(new) < FEWEST_FRAMES or sum(len(scene.masks or []) for scene in held) < FEWEST_ANIMALS:
        raise TooLittleError(
            f"{camera}: the teacher is sure of too few animals in these frames to check a student on; "
            "give more video, with animals in view"
        )
    earlier = list(old[3::OLD_HELD_EVERY])
    unseen = {id(scene) for scene in (*held, *earlier)}
    weights = _trained(recipe, [scene for scene in (*old, *new) if id(scene) not in unseen], camera, track)
    with farm.reading() as books:
        live = (known := cameras.find(books, camera)) and known.student
    outcome = Outcome(
        weights,
        len(held),
        *_measured(student := network_of(weights), held),
        _measured(student, earlier)[0] if earlier else None,
        _measured(network_of(farm.objects.get(live)), held)[0] if live else None,
    )
    if outcome.passed:
        key = farm.objects.put("models", weights)
        with farm.writing() as books:
            students.appoint(row := cameras.camera_named(books, camera), key, outcome.agreement)
            row.distilled_at = now()
    return outcome


def distil_kept(farm: Farm, camera: str, recipe: Recipe) -> Outcome | None:
    """From the frames that the teacher has seen live. None if another process has taken them."""
    with farm.writing() as books:
        row = cameras.camera_named(books, camera)
        if row not in students.due(books):
            return None
        row.distilled_at, row.attempts = now(), row.attempts + 1  # first, so that a crash also waits
        frames = students.taught(books, row)
        kept = [(frame.learned, frame.picture, frame.labels) for frame in frames]
        for frame in frames:
            frame.learned = True
    new, old = list[Scene](), list[Scene]()
    for learned, picture, labels in kept:
        with suppress(MissingObjectError):  # It has just made way for another.
            (old if learned else new).append(scene_from(camera, farm.objects.get(picture), labels))
    return distil(farm, camera, recipe, new, old)


def distil_if_it_repays(
    farm: Farm, teacher: Stages, source: Source, options: Options, recipe: Recipe, track: Tracker = untracked
) -> Outcome | None:
    with suppress(TooLittleError):
        if _repays(farm, source, options):
            scenes = labelled_by(teacher, [source], options.mask, FRAMES, track)
            return distil(farm, options.camera, recipe, scenes, track=track)
    return None


def _repays(farm: Farm, source: Source, options: Options) -> bool:
    """Whether so much of the video is still to be seen, and by the teacher, that distilling saves time."""
    if not source.is_long(options.fps) or "segment" in farm.models:
        return False
    with farm.writing() as books:
        stream, camera = stream_of(books, source, options), cameras.camera_named(books, options.camera)
    if stream.position >= 0 or camera.last_frame:  # A live camera's student is not replaced for an upload's.
        return False
    if not (live := camera.student):
        return True
    known = network_of(farm.objects.get(live)).glances.cpu().numpy()
    strange = [not is_familiar(glance(picture), known) for picture in spread([source], options.mask, 20)]
    return bool(np.mean(strange) * source.reader.duration_s * source.rate(options.fps) >= LONG_VIDEO)


def _trained(recipe: Recipe, scenes: list[Scene], camera: str, track: Tracker) -> bytes:
    sizes = [np.sqrt(rle.area(mask)) * scale_to(mask["size"], 1) for s in scenes for mask in s.masks or []]
    small = np.quantile(sizes or [1.0], 0.2)
    side = next((side for side in SIDES if side * small >= SMALL_ANIMAL), SIDES[-1])
    torch.manual_seed(recipe.seed)
    lesson = StudentLesson(recipe.model_copy(update={"side": side}), scenes)
    for _ in zip(Training(lesson).steps(), track(range(recipe.steps), "Distilling"), strict=True):
        pass
    student = lesson.network
    assert isinstance(student, Student)
    student.glances.copy_(torch.from_numpy(varied(np.array([glance(scene.picture) for scene in scenes]))))
    calibrate(student, scenes)
    return weight_file(lesson, f"the camera {camera}, model-labelled", None)


def calibrate(student: Student, scenes: list[Scene]) -> None:
    """Makes a score the probability that its box is one of the labels'."""
    student.trust.copy_(torch.tensor([1.0, 0]))  # at which none is dropped
    scores, right = list[float](), list[bool]()
    for scene in scenes:
        [found] = look([student], [scene.picture])
        hits = {index for index, _ in pairs(found.boxes, _boxes(scene))}
        scores += np.log(found.scores / (1 - found.scores)).tolist()
        right += [index in hits for index in range(len(found.scores))]
    slope, offset = fitted_trust(scores, right, 100)
    # A guess that is likelier right than wrong is as good as one that the teacher is sure of.
    student.trust.copy_(torch.tensor([slope, offset + np.log(SURE / (1 - SURE))]))


def _measured(student: Student, scenes: list[Scene]) -> tuple[float, float]:
    """Agreement on boxes, and on behaviour where the teacher is sure of it."""
    boxes, same, known = Agreement(), list[bool](), student.glances.cpu().numpy()
    for scene in scenes:
        assert scene.skeletons
        [found], truth = look([student], [picture := scene.picture]), _boxes(scene)
        sure = np.flatnonzero((found.scores >= SURE) & is_familiar(glance(picture), known))
        boxes += Agreement.between(found.boxes[sure], truth)
        for own, theirs in pairs(found.boxes[sure], truth):
            posture = found.postures[sure[own]]
            taught = Posture(scene.skeletons.behaviours[theirs], posture.directions).view.behaviour
            same += [posture.view.behaviour == taught] * (taught != "unknown")
    return round(boxes.f1, 3), round(float(np.mean(same or [True])), 3)


def _boxes(scene: Scene) -> Array:
    boxes = np.reshape([rle.toBbox(mask) for mask in scene.masks or []], (-1, 4))
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])

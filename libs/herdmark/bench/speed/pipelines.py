"""The paper's pipeline, the teacher's and the student's, on the same frames."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from torchvision.models.detection.image_list import ImageList

from herdmark.arrays import Array, Picture
from herdmark.bench.speed.stopwatch import Stopwatch
from herdmark.coat.inception import InceptionNetwork
from herdmark.frames.video import Video
from herdmark.herd import cameras, students
from herdmark.herd.farm import Farm, embedded_farm
from herdmark.pipeline.identify import Options, identify, sources_in
from herdmark.pipeline.local import LocalStages
from herdmark.pipeline.stages import perceive
from herdmark.training.recipe import read_recipe
from herdmark.vision.backbone import as_batch, best_device
from herdmark.vision.detections import SURE, Detections
from herdmark.vision.mask_rcnn import PaperSegmenter
from herdmark.vision.pose import PoseNetwork
from herdmark.vision.pyramid import fitted
from herdmark.weights.teacher import default_teacher

FPS, CAMERA = 2, "default"
PAPER_EVERY = 8  # It is given every eighth of the frames, since its cost hardly varies.


@dataclass
class Run:
    frames: int = 0
    stages: dict[str, float] = field(default_factory=dict)  # seconds, for all the frames
    seen: list[Detections] = field(default_factory=list)
    sizes: dict[str, tuple[int, ...]] = field(default_factory=dict)  # of the networks' inputs

    @property
    def frame_s(self) -> float:
        return sum(self.stages.values()) / self.frames


def farm_with(home: Path, student: bytes | None) -> Farm:
    farm = embedded_farm(home, "speed")
    if student:
        with farm.writing() as books:
            students.appoint(cameras.camera_named(books, CAMERA), farm.objects.put("models", student), 1)
    return farm


def ours(video: Path, student: bytes | None, skipping: bool) -> Run:
    """As `identify` runs it, from the file to stored sightings. Only the loading of models is left out."""
    with TemporaryDirectory() as scratch:
        farm, [source], watch = farm_with(Path(scratch), student), sources_in([video]), Stopwatch()
        stages: Any = LocalStages.of(farm, default_teacher().find)
        _warm(farm, stages, next(source.reader.frames(FPS)).picture)
        run, reader = Run(), source.reader
        for name in ("segment", "pose", "embed", "watch"):
            kept = run.seen if name in ("embed", "watch") else []
            setattr(
                stages,
                name,
                _timed(watch, name.replace("watch", "student and embed"), getattr(stages, name), kept),
            )
        frames = reader.frames
        vars(reader)["frames"] = lambda fps: watch.each("decode", frames(fps))
        with (whole := Stopwatch()).timing("all"):
            run.frames = len(list(identify(farm, stages, source, Options(FPS, skipping=skipping))))
    run.stages = dict(watch.seconds) | {"track and store": whole.seconds.total() - watch.seconds.total()}
    return run


@torch.inference_mode()
def papers(video: Path, teachers: list[Detections]) -> Run:
    """Eager and untrained, with the teacher's boxes for its masks and embeddings. It stores nothing."""
    sides = {family: read_recipe(f"{family}-paper").side for family in ("segment", "pose", "coat")}
    segmenter, pose, coat = (
        PaperSegmenter(sides["segment"]),
        PoseNetwork(sides["pose"], True),
        InceptionNetwork(sides["coat"]),
    )
    for network in (segmenter, pose, coat):
        network.eval().to(best_device())
    decoding, watch, run = Stopwatch(), Stopwatch(), Run()
    pictures = [frame.picture for frame in decoding.each("decode", Video(video).frames(FPS))]
    chosen = list(zip(pictures, teachers, strict=True))[::PAPER_EVERY]
    for run.frames, (picture, found) in enumerate([chosen[0], *chosen]):
        with watch.timing("segment"):
            large = fitted(picture, sides["segment"])
            _masks(segmenter, large, found.sure_boxes * len(large) / len(picture))
        with watch.timing("pose"):
            pose.find_in_each([picture])
        with watch.timing("embed"):
            coat.embed([found.cutouts[index] for index in np.flatnonzero(found.scores >= SURE)])
        if not run.frames:  # The first pass only warms it up.
            watch.seconds.clear()
    run.stages = {"decode": decoding.seconds.total() * run.frames / len(pictures), **watch.seconds}
    run.sizes = {
        "segment": large.shape[1::-1],
        "pose": fitted(picture, sides["pose"]).shape[1::-1],
        "embed": coat.input_size,
    }
    return run


def _masks(segmenter: PaperSegmenter, picture: Picture, boxes: Array) -> None:
    model: Any = segmenter.model
    size = [picture.shape[:2]]
    batch = as_batch([picture], segmenter)
    features, heads = model.backbone(batch), model.roi_heads
    proposals, _ = model.rpn(ImageList(batch, size), features)
    heads.box_predictor(heads.box_head(heads.box_roi_pool(features, proposals, size)))
    heads.mask_predictor(
        heads.mask_head(heads.mask_roi_pool(features, [batch.new_tensor(boxes)], size))
    ).cpu()


def _warm(farm: Farm, stages: LocalStages, picture: Picture) -> None:
    with farm.reading() as books:
        camera = cameras.find(books, CAMERA)
    if not (camera and camera.student and stages.watch(camera.student, picture, []) is not None):
        perceive(stages, picture)


def _timed(
    watch: Stopwatch, stage: str, work: Callable[..., Any], kept: list[Detections]
) -> Callable[..., Any]:
    def timed(*arguments: Any) -> Any:
        with watch.timing(stage):
            found = work(*arguments)
        kept.extend([] if found is None else [found])
        return found

    return timed

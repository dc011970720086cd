"""The backs in a depth frame, and the one animal in a depth file."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from herdmark.arrays import Array
from herdmark.dorsal.extraction import NO_ANIMAL, backs_in
from herdmark.frames.depth import Depth
from herdmark.frames.depth_camera import DepthCamera
from herdmark.frames.depth_files import open_depth
from herdmark.gallery.calibration import Calibration
from herdmark.gallery.similarity import cosine
from herdmark.modalities import Modality
from herdmark.pipeline.subject import CROWDED, Nobody, Subject
from herdmark.vision.cutout import Cutout
from herdmark.vision.detections import Detections
from herdmark.vision.view import Posture, View

Embed = Callable[[list[Cutout]], Array]
FPS, FRAMES = 10, 8  # of a recording: that are looked at, and that are kept


def detected(depth: Depth | None, embed: Embed) -> Detections:
    animals = backs_in(depth).animals if depth else []
    cutouts = [animal.back.cutout for animal in animals]
    return Detections(
        boxes=np.array([animal.box for animal in animals], float).reshape(-1, 4),
        scores=np.ones(len(animals)),
        hidden=np.zeros(len(animals)),
        cutouts=cutouts,
        postures=[Posture.sure_of(View("standing", None, animal.orientation)) for animal in animals],
        embeddings=embed(cutouts),
        modality="dorsal",
        sizes=[list(animal.size) for animal in animals],
    )


@dataclass(frozen=True)
class Backs:
    model: str
    embed: Embed
    calibration: Calibration
    camera: DepthCamera
    modality: Modality = "dorsal"

    def subject(self, path: Path) -> Subject | Nobody:
        """Of a recording, some frames from the whole of it, which must all be of one animal."""
        cutouts, weights, reason, seen = list[Cutout](), list[int](), NO_ANIMAL, 0
        for frame in open_depth(path, self.camera).frames(FPS):
            assert frame.depth
            found = backs_in(frame.depth)
            if len(found.animals) > 1:
                return Nobody(CROWDED)
            reason, seen = next(iter(found.refusals), reason), seen + len(found.animals)
            every = math.ceil(seen / 100)  # ever fewer, so that hours fit in memory
            if found.animals and seen % every == 0:
                cutouts.append(found.animals[0].back.cutout)
                weights.append(every)
        if not cutouts:
            return Nobody(reason)
        embeddings = self.embed(cutouts)
        alike = cosine(embeddings, embeddings[:, 0])
        is_her = self.calibration.evidence(alike[np.median(alike, 1).argmax()]) > 0
        if np.average(is_her, weights=weights) < 0.85:
            return Nobody("the recording shows more than one animal")
        rows = np.flatnonzero(is_her)
        chosen = rows[np.unique(np.linspace(0, len(rows) - 1, FRAMES).round().astype(int))]
        first, *others = (Subject(cutouts[row], View(), embeddings[row]) for row in chosen)
        return replace(first, others=tuple(others))

    def cut_out(self, path: Path) -> tuple[Cutout, View] | None:
        """One frame, or a model would be measured on how alike the frames of one pass are."""
        return (subject.cutout, subject.view) if (subject := self.subject(path)) else None

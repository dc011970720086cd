"""The teacher's labels on footage, and scores that mean what its labels say."""

from collections.abc import Iterator

import numpy as np
from sklearn.linear_model import LogisticRegression

from herdmark.arrays import Picture
from herdmark.frames.pen_mask import Blind
from herdmark.labels.scene import Scene
from herdmark.labels.taught import labels_of, scene_from
from herdmark.pipeline.identify import Source
from herdmark.pipeline.stages import Stages
from herdmark.training.course import Tracker, evenly, untracked
from herdmark.vision.cutout import shrunk
from herdmark.vision.instances import WORKING_SIDE


def labelled_by(
    teacher: Stages, sources: list[Source], mask: Blind | None, frames: int, track: Tracker = untracked
) -> list[Scene]:
    """About so many, evenly spread. Those that the teacher doubts are left out."""
    scenes, pictures = [], spread(sources, mask, frames)
    for _, picture in zip(track(range(frames), "Labelling"), pictures, strict=False):
        if not (found := teacher.pose(picture, teacher.segment(picture))).doubtful:
            scenes.append(scene_from("", Scene.of("", picture).jpeg, labels_of(found, picture.shape)))
    return scenes


def spread(sources: list[Source], mask: Blind | None, frames: int) -> Iterator[Picture]:
    chosen = evenly(sources, frames)
    videos = [source.reader.duration_s for source in chosen if source.reader.duration_s]
    fps = min(5, (frames - len(chosen) + len(videos)) / (sum(videos) or 1))
    for source in chosen:
        for frame in source.reader.frames(fps):
            yield shrunk(mask.apply(frame.picture) if mask else frame.picture, WORKING_SIDE)


def fitted_trust(scores: list[float], right: list[bool], boldness: float) -> tuple[float, float]:
    """The slope and offset that make a score the probability of being right, even if all or none are."""
    given = np.array([0.0, 1.0, *scores])[:, None]
    fitted = LogisticRegression(C=boldness).fit(given, [False, True, *right])
    return fitted.coef_.item(), fitted.intercept_.item()

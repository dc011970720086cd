"""The quick path: a camera's student looks, and only animals who are new, moving or in doubt are embedded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from herdmark.arrays import Array, Picture
from herdmark.vision.cutout import Cutout
from herdmark.vision.detections import Detections, Followed
from herdmark.vision.scenery import glance, is_familiar
from herdmark.vision.student import Student, look
from herdmark.vision.tracking import Expected, unmistakable


@dataclass(frozen=True)
class Watch:
    student: Student
    picture: Picture
    expected: list[Expected]
    embed: Callable[[list[Cutout]], Array]
    model: str  # the key of the weights that embed
    scale: float = 1.0  # how many of the source's pixels one of the picture's spans


def watched(watches: Sequence[Watch]) -> list[Detections | None]:
    """None where the camera has been moved, or its light is one that the student has not seen."""
    known = {
        number: watch
        for number, watch in enumerate(watches)
        if is_familiar(glance(watch.picture), watch.student.glances.cpu().numpy())
    }
    seen: list[Detections | None] = [None] * len(watches)
    looked = look([watch.student for watch in known.values()], [watch.picture for watch in known.values()])
    for (number, watch), found in zip(known.items(), looked, strict=True):
        found = replace(found, scale=found.scale * watch.scale)
        tracks = unmistakable(watch.expected, boxes := found.boxes, found.scores)
        rest = found.detections([index for index in range(len(boxes)) if index not in tracks])
        followed = tuple(
            Followed(track, boxes[index], found.postures[index]) for index, track in tracks.items()
        )
        seen[number] = replace(
            rest, embeddings=watch.embed(rest.cutouts), model=watch.model, by_student=True, followed=followed
        )
    return seen

from collections.abc import Callable

from herdmark.arrays import Picture
from herdmark.vision.detections import Detections
from herdmark.vision.teacher import Teacher
from herdmark.weights import default_weights
from herdmark.weights.networks import served


def remembering(find: Callable[[Picture], Detections]) -> Callable[[Picture], Detections]:
    """The teacher is slow, so a picture that comes again gets the answer that it had."""
    known: dict[int, Detections] = {}

    def found(picture: Picture) -> Detections:
        if (key := hash(picture.tobytes())) not in known:
            known[key] = find(picture)
        return known[key]

    return found


def default_teacher() -> Teacher:
    """With the simulator's segmenter as its scout."""
    return Teacher(lambda: served(default_weights("segment")))

from herdmark.vision.teacher import Teacher
from herdmark.weights import default_weights
from herdmark.weights.networks import served


def default_teacher() -> Teacher:
    """With the simulator's segmenter as its scout."""
    return Teacher(lambda: served(default_weights("segment")))

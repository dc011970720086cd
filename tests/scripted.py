"""Scenes whose detections are written by hand, to test what is done with them."""

import zlib
from dataclasses import dataclass

import numpy as np

from herdmark.frames.frame import Moment
from herdmark.herd import galleries, log, streams
from herdmark.herd.sightings import counted_streams, sightings_in
from herdmark.pipeline import flow
from herdmark.stores.tables import Stream
from herdmark.vision.cutout import Cutout
from herdmark.vision.detections import Detections
from herdmark.vision.view import DIRECTIONS, Posture

FEATURES = 384
STANDING = Posture(np.array([1.0, 0, 0]), (DIRECTIONS == 0).astype(float))
LYING = Posture(np.array([0, 1.0, 0]), (DIRECTIONS == 0).astype(float))


def coat(name, plainness=0.03, **mixed_with):
    """An embedding that is the same for one name and unrelated to any other's."""
    parts = {name: 1.0, **mixed_with}
    vector = sum(
        w * np.random.default_rng(zlib.crc32(n.encode())).normal(size=FEATURES) for n, w in parts.items()
    )
    return np.tile(np.append(vector / np.linalg.norm(vector), plainness), (2, 1)).astype(np.float32)


def turning(left, right):
    """The looks of a cow who turns from one flank to the other."""
    return (
        [coat(left)] * 5
        + [coat(left, **{right: w}) for w in (0.5, 1, 2)]
        + [coat(right)] * 2
        + [coat(right, **{f"{right}{n}": 0.55}) for n in range(3)]
    )


@dataclass
class Seen:
    embedding: np.ndarray
    x: float = 0.0
    posture: Posture = STANDING
    hidden: float = 0.0
    score: float = 1.0


def detections(seen, model):
    pictures = [
        np.random.default_rng(zlib.crc32(s.embedding.tobytes())).integers(0, 255, (30, 50, 3), np.uint8)
        for s in seen
    ]
    return Detections(
        boxes=np.array([[s.x, 0, s.x + 100, 60] for s in seen], float).reshape(-1, 4),
        scores=np.array([s.score for s in seen]),
        hidden=np.array([s.hidden for s in seen]),
        cutouts=[Cutout(picture, np.ones((30, 50), bool)) for picture in pictures],
        postures=[s.posture for s in seen],
        embeddings=np.array([s.embedding for s in seen]).reshape(-1, 2, FEATURES + 1),
        model=model,
    )


def standing(*names, frames=6):
    return [[Seen(coat(name), x=300 * place) for place, name in enumerate(names)]] * frames


def film(farm, name, frames, started_at=None, settings="", camera="default"):
    """Runs the frames as one video, a second apart, and returns its sightings."""
    with farm.writing() as books:
        stream = streams.open_stream(books, name, camera, settings, name, False, started_at)
    for second, seen in enumerate(frames):
        flow.record(farm, stream.id, Moment(second, second, 1.0), detections(seen, farm.models["coat"]))
    flow.finish(farm, stream.id, None)
    with farm.writing() as books:
        galleries.seal(books, name)
        return list(sightings_in(books, books.session.get(Stream, stream.id)))


def stored(farm):
    with farm.reading() as books:
        return [sighting for stream in counted_streams(books) for sighting in sightings_in(books, stream)]


def names_in(sightings):
    return {sighting.animal for sighting in sightings}


def herd(farm):
    with farm.reading() as books:
        return sorted(label.name for label in log.labels(books).values())

"""What ten times the animals, cameras or stored sightings cost."""

import atexit
import gc
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sqlalchemy import insert, select

from herdmark.bench.speed.stopwatch import apart
from herdmark.coat.network import FEATURES
from herdmark.frames.frame import Moment
from herdmark.herd import galleries, log, references, streams
from herdmark.herd.farm import Books, Farm, embedded_farm
from herdmark.pipeline import flow
from herdmark.stores.codecs import pack_array
from herdmark.stores.tables import Animal, FrameRow, Label, Reference, SightingRow, Track
from herdmark.vision.cutout import Cutout
from herdmark.vision.detections import Detections
from herdmark.vision.view import Posture, View

IN_A_FRAME, TRIES, AT_ONCE = 6, 20, 400
STANDING = View("standing", None, 90)


def growth(animals: int) -> dict[str, Any]:
    """Each at a tenth of its size and whole. Cameras and sightings are in proportion to the animals."""
    figures = {}
    for name, work, size in (
        ("animals", _herd, animals),
        ("cameras", _cameras, animals // 100),
        ("sightings", _sightings, 100 * animals),
    ):
        runs = {each: apart(work, each) for each in (max(1, size // 10), size)}
        figures[name] = {each: times | {"memory_mb": memory} for each, (times, memory) in runs.items()}
    return {"growth_simulated": figures}


def _herd(animals: int) -> dict[str, float]:
    rng = np.random.default_rng(0)
    with TemporaryDirectory() as scratch:
        farm = embedded_farm(Path(scratch), "herd")
        for first in range(0, animals, AT_ONCE):
            with farm.writing() as books:
                _enrol(books, range(first + 1, min(animals, first + AT_ONCE) + 1), rng)

        def learn(_: int) -> None:
            with farm.writing() as books:
                log.vote(books, references.new_reference(books, "", _coats(rng, 1), STANDING, "machine"), 1)
                galleries.live(books).evidence(_coats(rng, 2), STANDING)

        began = time.perf_counter()
        with farm.reading() as books:
            gallery = galleries.live(books)
        return {
            "references": len(gallery.ids),
            "load_s": round(time.perf_counter() - began, 2),
            "search_ms": _ms(lambda _: gallery.evidence(_coats(rng, 2), STANDING)),
            "update_and_search_ms": _ms(learn),
        }


def _enrol(books: Books, animals: range, rng: np.random.Generator) -> None:
    own, change = {"farm_id": books.farm.id}, log.begin(books, "enrol", "person")
    books.session.execute(insert(Animal), [own | {"id": animal} for animal in animals])
    label = {**own, "provisional": False, "begun_by": change.id}
    books.session.execute(insert(Label), [{**label, "animal_id": n, "name": str(n)} for n in animals])
    usual = {
        **own,
        "modality": "coat",
        "origin": "person",
        "cutout": "",
        "model": books.model,
        "behaviour": "standing",
    }
    rows = [
        usual | {"animal_id": animal, "tail": pack_array(coat), "orientation": rng.uniform(0, 360)}
        for animal in animals
        for coat in _coats(rng, references.PER_ANIMAL)
    ]
    books.session.execute(insert(Reference), rows)
    books.gallery_changed()
    galleries.new_version(books, "enrolment")


def _cameras(cameras: int) -> dict[str, float]:
    gc.freeze()  # as ingest does, which is what stores many cameras' frames
    atexit.register(gc.unfreeze)  # Or torch's bindings would report leaks.
    with TemporaryDirectory() as scratch:
        farm = embedded_farm(Path(scratch), "cameras")
        films = [_camera(farm, number) for number in range(cameras)]
        return {"a_frame_of_each_ms": _ms(lambda second: [film(second) for film in films])}


def _sightings(sightings: int) -> dict[str, float]:
    with TemporaryDirectory() as scratch:
        film, frames = _camera(farm := embedded_farm(Path(scratch), "sightings"), 0), sightings // IN_A_FRAME
        film(0)
        with farm.writing() as books:
            tracks = books.session.scalars(select(Track.id)).all()
            seen = {"behaviour": "standing", "x1": 0, "y1": 0, "x2": 1, "y2": 1}
            for numbers in np.array_split(np.arange(1, frames), 100):
                taken = [
                    {"id": n + 1, "stream_id": 1, "sequence": n, "offset_s": n, "duration_s": 1}
                    for n in numbers.tolist()
                ]
                books.session.execute(insert(FrameRow), taken)
                books.session.execute(
                    insert(SightingRow),
                    [{**seen, "frame_id": f["id"], "track_id": t} for f in taken for t in tracks],
                )
        return {"a_frame_ms": _ms(lambda second: film(frames + second))}


def _camera(farm: Farm, number: int) -> Callable[[int], object]:
    """Stores a frame of its own six cows."""
    with farm.writing() as books:
        stream = streams.open_stream(books, str(number), str(number), "", "pen", False, None)
    boxes = np.array([(300 * place, 0, 300 * place + 150, 100) for place in range(IN_A_FRAME)], float)
    cutouts, postures = (
        [Cutout.whole(np.zeros((30, 30, 3), np.uint8))] * IN_A_FRAME,
        [Posture.sure_of(STANDING)] * IN_A_FRAME,
    )
    coats = _coats(np.random.default_rng(number), IN_A_FRAME)[:, None]
    found = Detections(
        boxes, np.ones(IN_A_FRAME), np.zeros(IN_A_FRAME), cutouts, postures, coats, farm.models["coat"]
    )
    return lambda second: flow.record(farm, stream.id, Moment(second, second, 1), found)


def _coats(rng: np.random.Generator, count: int) -> np.ndarray:
    return rng.standard_normal((count, FEATURES + 1), np.float32) / np.float32(FEATURES**0.5)


def _ms(work: Callable[[int], object]) -> float:
    times = []
    for number in range(TRIES):
        began = time.perf_counter()
        work(number)
        times.append(time.perf_counter() - began)
    return round(1000 * median(times), 1)

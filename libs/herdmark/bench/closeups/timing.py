"""How long enrolling and matching take in a large herd."""

import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from pydantic import BaseModel

from herdmark.herd import animals, galleries, log, references
from herdmark.herd.farm import Farm, embedded_farm
from herdmark.modalities import CloseUp
from herdmark.pipeline.intake import take_in
from herdmark.pipeline.lookup import look_up
from herdmark.pipeline.readers import local_reader
from herdmark.pipeline.subject import Subject
from herdmark.stores.codecs import pack_cutout
from herdmark.training.closeups.examples import SIMULATED

PICTURES, HEIGHT = 5, 640


class Timing(BaseModel):
    modality: CloseUp
    herd: int
    enrol_s: float
    match_s: float
    found: bool  # whether the newcomer was the best candidate


def timed(modality: CloseUp, herd: int) -> Timing:
    """With the models loaded, and from simulated photographs that are large enough to need the finder."""
    with tempfile.TemporaryDirectory() as name:
        folder, rng = Path(name), np.random.default_rng(0)
        (farm := embedded_farm(folder, "bench")).adopt(modality)
        reader, paths = (
            local_reader(modality, farm.weights),
            [folder / f"{n}.jpg" for n in range(PICTURES + 2)],
        )
        other, newcomer = (SIMULATED[modality].random(rng) for _ in range(2))
        for path, cow in zip(paths, [other, *[newcomer] * (PICTURES + 1)], strict=True):
            Image.fromarray(cow.close_up(rng, HEIGHT)).save(path, quality=92)
        usual = reader.subject(paths[0])
        assert usual, "it shows one animal"
        _fill(farm, modality, herd, usual, rng)

        began = time.perf_counter()
        take_in(farm, reader, [("newcomer", path) for path in paths[1:-1]], lambda *_: None)
        enrolled = time.perf_counter()
        [match] = look_up(farm, reader, paths[-1:])
        return Timing(
            modality=modality,
            herd=herd,
            enrol_s=round(enrolled - began, 2),
            match_s=round(time.perf_counter() - enrolled, 2),
            found=match.candidates[0].animal == "newcomer",
        )


def _fill(farm: Farm, modality: CloseUp, herd: int, usual: Subject, rng: np.random.Generator) -> None:
    """What a search costs does not depend on what is searched, so they are one picture under random noise."""
    key = farm.objects.put("cutouts", pack_cutout(usual.cutout))
    with farm.writing() as books:
        change = log.begin(books, "enrol", "person")
        for number in range(herd):
            animal = animals.arrive(books, change, str(number)).animal_id
            for noise in rng.normal(0, 0.02, (PICTURES, *usual.embedding.shape)):
                embedding = (usual.embedding + noise).astype(np.float32)
                row = references.new_reference(books, key, embedding, usual.view, "person", modality=modality)
                log.assign(books, change, row, animal)
        galleries.new_version(books, "enrolment", modality)

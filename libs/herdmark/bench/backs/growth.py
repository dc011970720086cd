"""Four weeks of a simulated pen, through the same flow as a camera's frames."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from herdmark.arrays import Array
from herdmark.bench.backs.scores import STRANGER, Row, guess, scored
from herdmark.frames.frame import Moment
from herdmark.herd import galleries, log, streams
from herdmark.herd.farm import Farm, embedded_farm
from herdmark.pipeline import flow
from herdmark.pipeline.backs import Embed, detected
from herdmark.pipeline.enrolment import Offer, enrol
from herdmark.sim.alley import Alley
from herdmark.sim.pig import Pig
from herdmark.stores.codecs import pack_cutout
from herdmark.training.backs.pens import one_pass
from herdmark.training.course import Tracker
from herdmark.vision.view import View

ENROLLED, DAYS, LAST_WEEK = 20, range(2, 29, 2), 22
PASSES, FRAMES, FPS = 3, 4, 5
FIRST_DAY = datetime(2026, 3, 1, tzinfo=UTC)


def growth_rows(data: str, pigs: list[Pig], embed: Embed, track: Tracker) -> list[Row]:
    """Each pig passes every other day, and the last week is scored. Those not enrolled are strangers."""
    rng = np.random.default_rng([0, 0, 13])
    alley, truth, guesses = replace(Alley.random(rng), crossbar=None), [], []
    with TemporaryDirectory() as scratch:
        farm = embedded_farm(Path(scratch), "pen")
        _enrol(farm, pigs[:ENROLLED], alley, embed, rng)
        with farm.reading() as books:
            first = galleries.live(books, "dorsal")
            ids = {label.name: animal for animal, label in log.labels(books).items()}
        for day in track(DAYS, "Growing"):
            for number, pig in enumerate(pigs):
                with farm.reading() as books:
                    refreshed = galleries.live(books, "dorsal")
                embeddings = _pass(farm, pig.grown(day, number), alley, day, embed, rng)
                if day >= LAST_WEEK and len(embeddings):
                    truth.append(ids.get(str(number), STRANGER))
                    guesses.append((guess(first, embeddings), guess(refreshed, embeddings)))
    protocols = ("growth_not_refreshed", "growth_refreshed")
    return [
        scored(data, name, truth, list(own))
        for name, own in zip(protocols, zip(*guesses, strict=True), strict=True)
    ]


def _enrol(farm: Farm, pigs: list[Pig], alley: Alley, embed: Embed, rng: np.random.Generator) -> None:
    farm.adopt("dorsal")
    offers = []
    for number, pig in enumerate(pigs):
        cutouts = [back.cutout for _ in range(PASSES) for back in one_pass(pig.skin, alley, FRAMES, rng)]
        for cutout, embedding in zip(cutouts, embed(cutouts), strict=True):
            key = farm.objects.put("cutouts", pack_cutout(cutout))
            offers.append(Offer(Path(key), str(number), key, embedding, View()))
    with farm.writing() as books:
        enrol(books, offers, "dorsal")


def _pass(farm: Farm, pig: Pig, alley: Alley, day: int, embed: Embed, rng: np.random.Generator) -> Array:
    seed, seen = int(rng.integers(2**62)), []
    with farm.writing() as books:
        stream = streams.open_stream(
            books, str(seed), "alley", "", "alley", False, FIRST_DAY + timedelta(day)
        )
    for sequence, travelled in enumerate(np.linspace(-0.3, 0.3, FRAMES)):
        found = detected(alley.frame([alley.placed(pig.skin, seed, travelled, rng)], rng), embed)
        moment = Moment(sequence, sequence / FPS, 1 / FPS)
        flow.record(farm, stream.id, moment, replace(found, model=farm.models["dorsal"]))
        assert found.embeddings is not None
        seen.append(found.embeddings)
    return np.concatenate(seen)

"""How many answers it takes to name a simulated herd, with the real coat model and a person who is right."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pydantic import BaseModel
from sqlalchemy import func, select

from herdmark.coat.network import CoatNetwork
from herdmark.frames.frame import Moment
from herdmark.herd import log, streams
from herdmark.herd.farm import Books, Farm, embedded_farm
from herdmark.pipeline import answers, flow
from herdmark.pipeline.questions import questions
from herdmark.sim.clip import herd_of
from herdmark.sim.cow import Cow
from herdmark.sim.light import Light
from herdmark.sim.portraits import Shot, portrait
from herdmark.stores.tables import FrameRow, SightingRow, Track
from herdmark.training.course import Tracker
from herdmark.vision.cutout import Cutout
from herdmark.vision.detections import Detections
from herdmark.vision.view import Posture, View
from herdmark.weights.networks import network_of

COWS, AT_ONCE, ROUNDS, FRAMES = 50, 5, 6, 12
PLACE, SHOWN, MOST_ANSWERS = 1000, 6, 200
TURN = 30  # degrees: the deviation of a standing cow's heading from one frame to the next


class Naming(BaseModel):
    simulated: bool = True
    cows: int = COWS
    identities: int  # before any answer
    answers_to_95: int | None
    right_after_100: float
    wrong_after_100: float


def naming_cost(seed: int, track: Tracker) -> Naming:
    rng = np.random.default_rng([seed, 0, 15])
    cows = herd_of([str(1000 + number) for number in range(COWS)], rng)
    groups = [
        group for _ in range(ROUNDS) for group in rng.permutation(list(cows)).reshape(-1, AT_ONCE).tolist()
    ]
    with TemporaryDirectory() as scratch:
        farm, truth = embedded_farm(Path(scratch), "naming"), dict[int, tuple[str, int]]()
        network = network_of(farm.weights("coat"))
        for group in track(groups, "Filming"):
            truth |= _film(farm, {name: cows[name] for name in group}, network, rng)
        with farm.writing() as books:
            identities, scores = len(log.labels(books)), [_score(books, truth)]
            while len(scores) <= MOST_ANSWERS and _answer(books, truth):
                scores.append(_score(books, truth))
    enough = next((count for count, (right, _) in enumerate(scores) if right >= 0.95), None)
    right, wrong = scores[:101][-1]
    return Naming(identities=identities, answers_to_95=enough, right_after_100=right, wrong_after_100=wrong)


def _film(
    farm: Farm, cows: dict[str, Cow], network: CoatNetwork, rng: np.random.Generator
) -> dict[int, tuple[str, int]]:
    """From a wall, in one light. Returns each track's cow, and how many sightings it has."""
    light, shots = (
        Light.random(rng),
        [replace(Shot.random(rng, 0), elevation=rng.uniform(25, 55)) for _ in cows],
    )
    with farm.writing() as books:
        stream = streams.open_stream(books, rng.bytes(8).hex(), "pen", "", "pen", False, None)
    boxes = np.array([(PLACE * place, 0, PLACE * place + 150, 100) for place in range(len(cows))], float)
    for second in range(FRAMES):
        shots = [
            replace(shot, heading=shot.heading + rng.normal(0, 2 if shot.down else TURN)) for shot in shots
        ]
        seen = [portrait(cow, shot, rng, light=light) for cow, shot in zip(cows.values(), shots, strict=True)]
        cutouts = [Cutout.around(picture, figure.mask) for picture, figure in seen]
        postures = [
            Posture.sure_of(View(figure.behaviour, figure.side, figure.orientation)) for _, figure in seen
        ]
        found = Detections(
            boxes, np.ones(len(cows)), np.zeros(len(cows)), cutouts, postures, network.embed(cutouts)
        )
        flow.record(farm, stream.id, Moment(second, second, 1), replace(found, model=farm.models["coat"]))
    flow.finish(farm, stream.id, None)
    counted = select(SightingRow.track_id, func.min(SightingRow.x1), func.count()).join(FrameRow)
    with farm.reading() as books:
        rows = books.session.execute(
            counted.where(FrameRow.stream_id == stream.id).group_by(SightingRow.track_id)
        )
        return {track: (list(cows)[left // PLACE], count) for track, left, count in rows}


def _answer(books: Books, truth: dict[int, tuple[str, int]]) -> bool:
    """The first question, from the pictures that the console shows. An odd one out takes an answer."""
    if not (asked := questions(books, 0, 1)[0]):
        return False
    [question] = asked
    shown = question.tracks[:SHOWN]
    usual = Counter(truth[track][0] for track in shown).most_common(1)[0][0]
    if odd := [track for track in shown if truth[track][0] != usual]:
        answers.confirm(books, [books.own(Track, odd[0])], truth[odd[0]][0])
    elif question.label:
        answers.name(books, question.label, usual, insist=True)
    else:
        answers.confirm(books, [books.own(Track, track) for track in question.tracks], usual)
    return True


def _score(books: Books, truth: dict[int, tuple[str, int]]) -> tuple[float, float]:
    """The shares of all sightings that bear the right number, and a wrong one."""
    numbers = {animal: name for animal, (name, provisional) in log.names(books).items() if not provisional}
    tally = Counter[bool | None]()
    for track, animal in books.session.execute(select(Track.id, Track.animal_id)):
        tally[numbers[animal] == truth[track][0] if animal in numbers else None] += truth[track][1]
    return round(tally[True] / tally.total(), 4), round(tally[False] / tally.total(), 4)

"""How many answers it takes to name a simulated herd, with the real coat model and a person who is right."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel
from sqlalchemy import select

from herdmark.frames.frame import Moment
from herdmark.herd import log, streams
from herdmark.herd.farm import Books, Farm, embedded_farm
from herdmark.pipeline import answers, flow
from herdmark.pipeline.local import LocalStages
from herdmark.pipeline.questions import questions
from herdmark.sim.clip import Clip, herd_of
from herdmark.sim.cow import Cow
from herdmark.sim.light import Light
from herdmark.sim.portraits import Shot, portrait
from herdmark.sim.render import Figure
from herdmark.stores.tables import Track
from herdmark.training.course import Tracker
from herdmark.vision.cutout import Cutout
from herdmark.vision.detections import Detections
from herdmark.vision.instances import MIN_PIXELS, detections_from
from herdmark.vision.view import Posture, View

COWS, AT_ONCE, SHOWN, MOST_ANSWERS = 50, 5, 6, 200
VISITS, VISIT_S = 3, 40
GLIMPSES, GLIMPSE_S, PLACE = 6, 12, 1000
TURN = 30  # degrees: the deviation of a standing cow's heading from one frame of a glimpse to the next

Footage = Literal["pens", "glimpses"]
Frames = Iterator[tuple[Detections, list[str]]]  # with each detection's cow
Truth = dict[int, Counter[str]]  # each track's sightings, by their cow


class Naming(BaseModel):
    simulated: bool = True
    footage: Footage
    cows: int = COWS
    identities: int  # before any answer
    wrong_at_first: float  # the share of sightings whose identity is then mostly another cow's
    answers_to_95: int | None
    right_after_100: float
    wrong_after_100: float


def naming_cost(footage: Footage, seed: int, track: Tracker) -> Naming:
    rng = np.random.default_rng([seed, 0, 15])
    cows = herd_of([str(1000 + number) for number in range(COWS)], rng)
    rounds, filmed = (VISITS, _visit) if footage == "pens" else (GLIMPSES, _glimpse)
    groups = [
        group for _ in range(rounds) for group in rng.permutation(list(cows)).reshape(-1, AT_ONCE).tolist()
    ]
    with TemporaryDirectory() as scratch:
        farm, truth = embedded_farm(Path(scratch), "naming"), Truth()
        stages = LocalStages.of(farm, None)
        for number, group in enumerate(track(groups, "Filming")):
            truth |= _stored(farm, stages, str(number), filmed({name: cows[name] for name in group}, rng))
        with farm.writing() as books:
            identities, scores = len(log.labels(books)), [_score(books, truth)]
            mixed = _mixed(books, truth)
            while len(scores) <= MOST_ANSWERS and _answer(books, truth):
                scores.append(_score(books, truth))
    enough = next((count for count, (right, _) in enumerate(scores) if right >= 0.95), None)
    right, wrong = scores[:101][-1]
    return Naming(
        footage=footage,
        identities=identities,
        wrong_at_first=mixed,
        answers_to_95=enough,
        right_after_100=right,
        wrong_after_100=wrong,
    )


def _visit(cows: dict[str, Cow], rng: np.random.Generator) -> Frames:
    """They walk, turn, hide each other and lie down, in one of three pens."""
    for rendering in Clip(
        cows, VISIT_S, int(rng.integers(2**31)), int(rng.integers(VISITS)), fps=1
    ).renderings():
        shown = {
            name: f for name, f in zip(cows, rendering.figures, strict=True) if f.mask.sum() >= MIN_PIXELS
        }
        found = detections_from(rendering.picture, [f.mask for f in shown.values()], np.ones(len(shown)))
        yield replace(found, postures=list(map(_posture, shown.values()))), list(shown)


def _glimpse(cows: dict[str, Cow], rng: np.random.Generator) -> Frames:
    """Each stays where she is, seen from a height and in a light that will not come again."""
    light = Light.random(rng)
    shots = [replace(Shot.random(rng, 0), elevation=rng.uniform(25, 55)) for _ in cows]
    boxes = np.array([(PLACE * place, 0, PLACE * place + 150, 100) for place in range(len(cows))], float)
    for _ in range(GLIMPSE_S):
        shots = [replace(s, heading=s.heading + rng.normal(0, 2 if s.down else TURN)) for s in shots]
        seen = [portrait(cow, shot, rng, light=light) for cow, shot in zip(cows.values(), shots, strict=True)]
        cutouts = [Cutout.around(picture, figure.mask) for picture, figure in seen]
        postures = [_posture(figure) for _, figure in seen]
        yield Detections(boxes, np.ones(len(cows)), np.zeros(len(cows)), cutouts, postures), list(cows)


def _posture(figure: Figure) -> Posture:
    return Posture.sure_of(View(figure.behaviour, figure.side, figure.orientation))


def _stored(farm: Farm, stages: LocalStages, content: str, frames: Frames) -> Truth:
    with farm.writing() as books:
        stream = streams.open_stream(books, content, "pen", "", "pen", False, None)
    truth = defaultdict[int, Counter[str]](Counter)
    for second, (found, cows) in enumerate(frames):
        tracks = flow.record(farm, stream.id, Moment(second, second, 1), stages.embed(found))
        for index, track in tracks.items():
            truth[track.id][cows[index]] += 1
    flow.finish(farm, stream.id, None)
    return truth


def _answer(books: Books, truth: Truth) -> bool:
    """The first question, from the pictures that the console shows. An odd one out takes an answer."""
    if not (asked := questions(books, 0, 1)[0]):
        return False
    [question] = asked
    shown = {track: truth[track].most_common(1)[0][0] for track in question.tracks[:SHOWN]}
    usual = Counter(shown.values()).most_common(1)[0][0]
    if odd := [track for track, cow in shown.items() if cow != usual]:
        answers.confirm(books, [books.own(Track, odd[0])], shown[odd[0]])
    elif question.label:
        answers.name(books, question.label, usual, insist=True)
    else:
        answers.confirm(books, [books.own(Track, track) for track in question.tracks], usual)
    return True


def misplaced(tally: Counter[tuple[Any, Any]]) -> int:
    """Of counts by identity and true cow, those that are not of the identity's most usual cow."""
    usual = {identity: count for (identity, _), count in reversed(tally.most_common())}
    return tally.total() - sum(usual.values())


def _mixed(books: Books, truth: Truth) -> float:
    tally = Counter[tuple[Any, Any]]()
    for track, animal in books.session.execute(select(Track.id, Track.animal_id).where(Track.animal_id > 0)):
        tally.update({(animal, cow): sightings for cow, sightings in truth[track].items()})
    return round(misplaced(tally) / sum(cows.total() for cows in truth.values()), 4)


def _score(books: Books, truth: Truth) -> tuple[float, float]:
    """The shares of all sightings that bear the right number, and a wrong one."""
    numbers = {animal: name for animal, (name, provisional) in log.names(books).items() if not provisional}
    tally = Counter[bool | None]()
    for track, animal in books.session.execute(select(Track.id, Track.animal_id)):
        for cow, sightings in truth[track].items():
            tally[numbers[animal] == cow if animal in numbers else None] += sightings
    return round(tally[True] / tally.total(), 4), round(tally[False] / tally.total(), 4)

"""A large simulated herd over weeks: whether its alerts are right, and how many identities it gets."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pydantic import BaseModel
from sqlalchemy import select

from herdmark.arrays import Array
from herdmark.bench.naming import misplaced
from herdmark.bench.written_days import UNSEEN, write_day
from herdmark.frames.frame import Moment
from herdmark.herd import alerts, galleries, log, roster, streams
from herdmark.herd.farm import Farm, embedded_farm
from herdmark.herd.habits import DAYS
from herdmark.pipeline import flow
from herdmark.sim.routine import DAY, Routine
from herdmark.stores.tables import Alert, Track
from herdmark.training.course import Tracker
from herdmark.vision.cutout import Cutout
from herdmark.vision.detections import Detections
from herdmark.vision.view import Posture, View

FIRST_DAY = datetime(2026, 1, 5, tzinfo=UTC)
NIGHT = (np.arange(DAY) < 6 * 60) | (np.arange(DAY) >= 20 * 60)
FEATURES, AT_ONCE, FRAMES = 384, 20, 6
TURNOVER, TURNING = 0.003, 0.3  # the share of cows replaced in a day, and of tracks in which one turns round
COMMON, NOISE, PLAINNESS = 0.45, 0.6, 0.03  # beside a flank's own pattern, which is 1


class Alerted(BaseModel):
    last_day: str
    share_alerted: float


class Identities(BaseModel):
    cows_seen: int
    identities: int
    tracks_named: float  # the share that has an identity
    tracks_wrong: float  # and the share whose identity is mostly another cow's


def alerted(cows: int) -> list[Alerted]:
    """Each kind of last day, after two usual weeks, for a herd of its own."""
    rng, rows = np.random.default_rng([0, 0, 16]), []
    for kind in ("usual", "lies_3_h_more", "outage_of_3_h", "halved_at_night"):
        with TemporaryDirectory() as scratch:
            with (farm := embedded_farm(Path(scratch), "days")).writing() as books:
                herd = {roster.arrive(books, str(n))[0].animal_id: Routine.random(rng) for n in range(cows)}
                for day in range(DAYS):
                    today, outage = kind if day == DAYS - 1 else "usual", int(rng.integers(DAY - 180))
                    minutes = {cow: _minutes(routine, today, outage, rng) for cow, routine in herd.items()}
                    write_day(books, FIRST_DAY + timedelta(day), minutes)
            alerts.review(farm, FIRST_DAY + timedelta(DAYS))
            with farm.reading() as books:
                rows.append(
                    Alerted(
                        last_day=kind, share_alerted=len(books.session.scalars(select(Alert)).all()) / cows
                    )
                )
    return rows


def _minutes(routine: Routine, kind: str, outage: int, rng: np.random.Generator) -> Array:
    states = routine.day(rng, 3 * (kind == "lies_3_h_more")).astype(int)
    if kind == "outage_of_3_h":
        states[outage : outage + 180] = UNSEEN
    if kind == "halved_at_night":
        states[NIGHT & (rng.random(DAY // 20) < 0.5).repeat(20)] = UNSEEN
    return states


def identities(cows: int, days: int, seed: int, track: Tracker) -> Identities:
    with TemporaryDirectory() as scratch:
        farm = embedded_farm(Path(scratch), "weeks")
        truth = _film_weeks(farm, cows, track(range(days), "Days"), np.random.default_rng([seed, 0, 17]))
        with farm.reading() as books:
            named = books.session.execute(select(Track.id, Track.animal_id).where(Track.animal_id > 0))
            tally, count = Counter((animal, truth[track]) for track, animal in named), len(log.labels(books))
    return Identities(
        cows_seen=len(set(truth.values())),
        identities=count,
        tracks_named=round(tally.total() / len(truth), 4),
        tracks_wrong=round(misplaced(tally) / len(truth), 4),
    )


def _film_weeks(farm: Farm, cows: int, days: Iterable[int], rng: np.random.Generator) -> dict[int, int]:
    """Each track's cow. Nobody is named, and a cow has one track a day, of either of two unrelated flanks."""
    common, flanks = rng.normal(size=FEATURES), rng.normal(size=(cows, 2, FEATURES))
    numbers, truth = np.arange(cows), dict[int, int]()
    for day in days:
        replaced = np.flatnonzero(rng.random(cows) < TURNOVER * bool(day))
        flanks[replaced] = rng.normal(size=(len(replaced), 2, FEATURES))
        numbers[replaced] = numbers.max() + 1 + np.arange(len(replaced))
        for group in np.array_split(rng.permutation(cows), -(-cows // AT_ONCE)):
            filmed = _film(farm, FIRST_DAY + timedelta(day), flanks[group], COMMON * common, rng)
            truth |= {track: int(numbers[group[place]]) for place, track in filmed}
        with farm.writing() as books:
            galleries.seal(books, "a day")
    return truth


def _film(
    farm: Farm, day: datetime, flanks: Array, common: Array, rng: np.random.Generator
) -> Iterator[tuple[int, int]]:
    """Each frame's tracks, by their cows' places in `flanks`."""
    count = len(flanks)
    first, turns = rng.integers(2, size=count), rng.random(count) < TURNING
    boxes = np.array([(1000 * place, 0, 1000 * place + 150, 100) for place in range(count)], float)
    today = rng.normal(0, NOISE / 2**0.5, (count, FEATURES))  # Half of the noise lasts for the track.
    with farm.writing() as books:
        stream = streams.open_stream(books, rng.bytes(8).hex(), "pen", "", "pen", False, day)
    for second in range(FRAMES):
        angles = np.pi / 2 * np.abs(first - turns * second / (FRAMES - 1))
        vectors = np.cos(angles)[:, None] * flanks[:, 0] + np.sin(angles)[:, None] * flanks[:, 1]
        vectors += common + today + rng.normal(0, NOISE / 2**0.5, today.shape)
        unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        found = Detections(
            boxes,
            np.ones(count),
            np.zeros(count),
            [Cutout.whole(np.full((30, 30, 3), rng.integers(255, size=3), np.uint8)) for _ in flanks],
            [Posture.sure_of(View("standing", None, 2 * angle)) for angle in np.degrees(angles)],
            np.column_stack([unit, np.full(count, PLAINNESS)]).astype(np.float32)[:, None],
            farm.models["coat"],
        )
        tracks = flow.record(farm, stream.id, Moment(second, second, 1), found)
        yield from ((place, track.id) for place, track in tracks.items())

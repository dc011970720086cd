"""Simulated cameras against a throwaway platform: how many frames it takes, and how late it stores them."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from datetime import timedelta
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil
import torch
from sqlalchemy import func, select

from herdmark.errors import HerdmarkError
from herdmark.frames.picture import decode_jpeg
from herdmark.herd import cameras, students
from herdmark.herd.farm import Farm, embedded_farm
from herdmark.pipeline import live
from herdmark.pipeline.following import Outlook
from herdmark.pipeline.watching import Watch, watched
from herdmark.sim.clip import Clip
from herdmark.stores.tables import FrameRow, Stream, now
from herdmark.weights import Card
from herdmark.weights.networks import network_of, pack, served
from herdmark_services.bench.films import FPS, Films
from herdmark_services.common.arrivals import arrival_of
from herdmark_services.common.broker import Broker, Kind, Letter, topic
from herdmark_services.common.messages import MAX_SIDE, Frame
from herdmark_services.local.programs import Tell
from herdmark_services.local.stack import PARTS, STORES, Stack, throwaway
from herdmark_services.rehearsals.farms import add_farm

IN_TIME_S, PATIENCE_S = 2.0, 600
BURST = 40  # frames of each camera
STUDENTS, TRIAL_S = 200, 60
GROWING_S, GROWING_MEMORY = 0.5, 1.05
Figures = dict[str, Any]


def steady_figures(
    clip: Clip, student: bytes, count: int, minutes: float, programs: Path, tell: Tell
) -> Figures:
    films, names = Films(clip), [f"pen {number}" for number in range(count)]
    alone = _in_one_process(films, names, student)
    with throwaway(programs, tell) as stack:
        stack.up()
        load = Load(stack, "load", dict.fromkeys(names, student))
        load.warm_teacher(films)
        through = [load.burst(films, BURST) for _ in range(2)][-1]
        tell(f"Streaming {count} cameras for {minutes:g} minutes.")
        steady = load.stream(films, 60 * minutes)
    is_sustained = steady["in_time"] >= 0.95 and not steady["lag_grows"] and not steady["memory_grows"]
    return {
        "platform_share": round(through / alone, 2),
        "cameras_at_2fps": count * is_sustained,
        "steady_simulated": {
            "frames_a_second": {"one_process": round(alone, 1), "platform": round(through, 1)},
            "uplink_mbit_a_camera": films.mbit,
            **steady,
        },
    }


def surge_figures(clip: Clip, student: bytes, count: int, programs: Path, tell: Tell) -> Figures:
    films = Films(clip)
    with throwaway(programs, tell) as stack:
        stack.up()
        load = Load(stack, "load", {f"pen {number}": student for number in range(count)})
        load.warm_teacher(films)
        load.burst(films, 1)
        tell("Dusk.")
        dusk = load.stream(Films(replace(clip, infrared=True, seconds=5)), TRIAL_S)
        tell(f"{STUDENTS} students.")
        crowd = Load(
            stack, "crowd", {f"pen {n}": each for n, each in enumerate(_variants(student, STUDENTS))}
        )
        crowd.burst(films, 1)
        # Their frames are far apart, so every animal is embedded in each, and half as many cost as much.
        many = crowd.stream(films, TRIAL_S, FPS * count / 2 / STUDENTS)
    return {"dusk_simulated": dusk, "many_students_simulated": many}


class Load:
    """A farm whose cameras have these students."""

    def __init__(self, stack: Stack, name: str, taught: dict[str, bytes]) -> None:
        self._stack, self._names, self._slug = stack, list(taught), name
        self._broker, (self._farm, _) = (
            Broker.of(stack.settings),
            add_farm(stack.settings, name, stand_in=False),
        )
        _appoint(self._farm, taught)

    def warm_teacher(self, films: Films) -> None:
        self._through(islice(films.frames(["no student"], now() - timedelta(1)), 1))

    def burst(self, films: Films, frames: int) -> float:
        """Frames a second, when they all wait in Kafka."""
        return self._through(
            islice(films.frames(self._names, now() - timedelta(1)), frames * len(self._names))
        )

    def stream(self, films: Films, seconds: float, fps: float = FPS) -> Figures:
        """A frame's lag runs from its capture until it is seen in the database."""
        frames, total = films.frames(self._names, now(), fps), round(seconds * fps * len(self._names))
        due, stored, memory = next(frames), list[tuple[float, str]](), dict[int, float]()
        last, sent, began, before = self._newest(), 0, time.monotonic(), self._costs()
        with closing(self._broker.producer()) as producer:
            while len(stored) < total and time.monotonic() < began + seconds + TRIAL_S:
                while sent < total and due.time and due.time <= now():
                    producer.send(**self._letter("frames", due)._asdict())
                    due, sent = next(frames), sent + 1
                for number, kind, start, offset_s in self._stored_after(last):
                    stored.append(((now() - start).total_seconds() - offset_s, kind))
                    last = number
                if (tenth := int(10 * (time.monotonic() - began) / seconds)) not in memory:
                    memory[tenth] = self._memory_mb()
                time.sleep(0.1)
        stored += [(float(seconds + TRIAL_S), "late")] * (total - len(stored))
        lags, kinds = np.array([lag for lag, _ in stored]), Counter(kind for _, kind in stored)
        quarters = [round(float(np.median(part)), 2) for part in np.array_split(lags, 4)]
        settled = [mb for tenth, mb in memory.items() if tenth >= 3]
        return {
            "frames": dict(kinds),
            "in_time": round(sum(lag <= IN_TIME_S and kind == "picture" for lag, kind in stored) / total, 3),
            "lag_95_s": round(float(np.quantile(lags, 0.95)), 2),
            "late_by_tenth": [int((part > IN_TIME_S).sum()) for part in np.array_split(lags, 10)],
            "lag_by_quarter_s": quarters,
            "lag_grows": quarters[-1] > max(quarters[:2]) + GROWING_S,
            "memory_mb": list(memory.values()),
            "memory_grows": settled[-1] > GROWING_MEMORY * settled[0],
            "a_frame": {
                name: round((after - before[name]) / total, 1) for name, after in self._costs().items()
            },
        }

    def _through(self, frames: Iterator[Frame]) -> float:
        letters, last, done = [self._letter("backlog", frame) for frame in frames], self._newest(), 0
        with closing(self._broker.producer()) as producer:
            began = time.monotonic()
            self._broker.deliver(producer, letters)
        while done < len(letters):
            if time.monotonic() > began + PATIENCE_S:
                raise HerdmarkError(f"the platform stored only {done} of {len(letters)} frames")
            time.sleep(0.2)
            done = len(self._stored_after(last))
        return done / (time.monotonic() - began)

    def _letter(self, lane: Kind, frame: Frame) -> Letter:
        return Letter(topic(lane, self._slug), frame.camera.encode(), frame.pack())

    def _newest(self) -> int:
        with self._farm.reading() as books:
            return books.session.scalar(select(func.max(FrameRow.id))) or 0

    def _stored_after(self, frame: int) -> Sequence[Any]:
        rows = select(FrameRow.id, FrameRow.kind, Stream.started_at, FrameRow.offset_s).join(Stream)
        with self._farm.stores.reading() as session:
            return session.execute(rows.where(FrameRow.id > frame).order_by(FrameRow.id)).all()

    def _processes(self, part: str) -> list[psutil.Process]:
        process = self._stack.daemon(part).process()
        return [process, *process.children(recursive=True)] if process else []

    def _memory_mb(self) -> int:
        """Of herdmark's services and Ray. The other servers' caches grow to limits of their own."""
        return round(
            sum(
                _read(p, lambda it: it.memory_info().rss)
                for part in PARTS
                if part not in STORES
                for p in self._processes(part)
            )
            / 1e6
        )

    def _costs(self) -> dict[str, float]:
        with self._farm.reading() as books:
            size = books.session.scalars(select(func.pg_database_size(func.current_database()))).one()
        busy = {
            f"{part}_cpu_ms": 1000
            * sum(_read(p, lambda it: sum(it.cpu_times()[:4])) for p in self._processes(part))
            for part in PARTS
        }
        return busy | {"database_bytes": size}


def _read(process: psutil.Process, figure: Callable[[psutil.Process], float]) -> float:
    with suppress(psutil.NoSuchProcess):
        return figure(process)
    return 0


def _appoint(farm: Farm, taught: dict[str, bytes]) -> None:
    """Their audits are spread over the time between two of them."""
    for place, (name, student) in enumerate(taught.items()):
        key = farm.objects.put("models", student)
        with farm.writing() as books:
            students.appoint(camera := cameras.camera_named(books, name), key, 1)
            camera.unaudited = (students.AUDIT_EVERY - 2 * BURST) * place // len(taught)


def _variants(student: bytes, wanted: int) -> Iterator[bytes]:
    """Each with slightly other weights, so that each must be fetched, exported and kept."""
    network = network_of(student)
    for seed in range(wanted):
        with torch.no_grad():
            network.fine.weight += 2e-4 * torch.randn(
                network.fine.weight.shape, generator=torch.manual_seed(seed)
            ).to(network.trust.device)
        yield pack(network, Card.of(student))


def _in_one_process(films: Films, names: list[str], student: bytes) -> float:
    """Frames a second, through the same flow. Like the platform, it is timed on its second burst."""
    with TemporaryDirectory() as scratch:
        _appoint(farm := embedded_farm(Path(scratch), "load"), dict.fromkeys(names, student))
        network, coat = served(student), served(farm.weights("coat"))
        for _ in range(2):
            began, outlooks = time.monotonic(), dict.fromkeys(names, Outlook({}))
            for frame in islice(films.frames(names, now()), BURST * len(names)):
                arrival = arrival_of(frame, "backlog")
                expected = outlooks[frame.camera].expected(frame.offset_s)
                picture = decode_jpeg(frame.jpeg or b"", MAX_SIDE, network.needed)
                watch = Watch(
                    network,
                    picture,
                    expected,
                    coat.embed,
                    farm.models["coat"],
                    frame.width / picture.shape[1],
                )
                if (seen := watched([watch])[0]) is None:
                    raise HerdmarkError("the student does not know the simulated pen")
                with farm.writing() as books:
                    camera = cameras.camera_named(books, frame.camera)
                    outlooks[frame.camera] = live.record_picture(books, camera, arrival, seen, 0).outlook
        return BURST * len(names) / (time.monotonic() - began)

"""How quickly the console answers with a simulated year of a herd in PostgreSQL."""

import time
from datetime import timedelta
from pathlib import Path
from statistics import median

import numpy as np
import urllib3
from pydantic import BaseModel
from sqlalchemy import func, insert, literal, select, text

from herdmark.bench.written_days import write_day
from herdmark.errors import HerdmarkError
from herdmark.herd import alerts, animals, cameras, galleries, keys, log, references
from herdmark.herd.farm import Books, Farm, found_farm
from herdmark.sim.routine import Routine
from herdmark.stores.codecs import pack_array, pack_cutout
from herdmark.stores.tables import Reference, Row, Segment, Stream, Track, now
from herdmark.vision.cutout import Cutout
from herdmark_services.common.settings import Port
from herdmark_services.common.stores import platform_stores
from herdmark_services.local.programs import Tell
from herdmark_services.local.stack import throwaway

CAMERAS, TRACK_MINUTES, UNNAMED_EVERY, FEATURES, TRIES = 20, 30, 20, 384, 5
PAGES = (
    "",
    "/name",
    "/animals",
    "/animals/1",
    "/sightings/1",
    "/photographs",
    "/cameras",
    "/cameras/1",
    "/files",
    "/log",
    "/access",
    "/models",
)
LISTS = (
    "animals",
    "sightings",
    "sightings?animal_id=1",
    "sightings?animal_id=1&after=50000",
    "questions?limit=4",
    "changes",
    "time-budgets",
    "animals/1/time-budgets",
    "alerts",
    "cameras",
    "galleries",
    "models",
    "jobs",
    "audit",
)


class Year(BaseModel):
    simulated: bool = True
    tracks: int
    segments: int
    megabytes_a_camera_day: float
    review_s: float  # to work out the alerts
    milliseconds: dict[str, int]


def year_of(cows: int, days: int, programs: Path, tell: Tell) -> Year:
    """Each time is a median. Before each request the gallery is changed, as it is on a live farm."""
    with throwaway(programs, tell) as stack:
        stack.up(("minio", "redis", "postgres"))
        with (stores := platform_stores(stack.settings)).writing() as session:
            farm = Farm(stores, found_farm(stores, session, "year"))
            token = keys.log_in(session, keys.issue(session, None, "bench", "operator")[0])
        with farm.writing() as books:
            _first_day(books, cows)
        tell("Writing the year.")
        with farm.writing() as books:
            _repeat(books, days)
        with stores.database.connect() as connection:
            connection.connection.driver_connection.autocommit = True  # type: ignore[union-attr]
            connection.connection.cursor().execute("VACUUM ANALYZE")
        stores.database.dispose()
        began = time.monotonic()
        alerts.review(farm, now())
        review_s = round(time.monotonic() - began, 1)
        stack.up(("api",))
        paths = [
            "/",
            *(f"/farms/{farm.id}{page}" for page in PAGES),
            *(f"/api/v1/farms/{farm.id}/{each}" for each in LISTS),
        ]
        origin = f"http://{stack.settings.listen}:{stack.settings.port(Port.CONSOLE)}"
        times = {path: round(median(_ms(farm, origin + path, token) for _ in range(TRIES))) for path in paths}
        with farm.reading() as books:
            tracks, segments = (
                books.session.scalars(select(func.count(kind.id))).one() for kind in (Track, Segment)
            )
            size = books.session.scalars(
                text("SELECT pg_total_relation_size('tracks') + pg_total_relation_size('segments')")
            ).one()
    return Year(
        tracks=tracks,
        segments=segments,
        megabytes_a_camera_day=round(size / 1e6 / CAMERAS / days, 2),
        review_s=review_s,
        milliseconds=times,
    )


def _ms(farm: Farm, url: str, token: str) -> float:
    with farm.writing() as books:
        books.gallery_changed()
    began = time.perf_counter()
    answer = urllib3.request("GET", url, headers={"Cookie": f"herdmark={token}"}, timeout=120, redirect=False)
    if answer.status != 200:
        raise HerdmarkError(f"{url}: it answered {answer.status}")
    return 1000 * (time.perf_counter() - began)


def _first_day(books: Books, cows: int) -> None:
    """The last 24 hours, with a full gallery."""
    rng, change = np.random.default_rng(0), log.begin(books, "enrol", "person", "The herd")
    herd = [
        animals.arrive(books, change, str(n) if (n + 1) % UNNAMED_EVERY else None).animal_id
        for n in range(cows)
    ]
    for number, pen in enumerate(np.array_split(np.array(herd), CAMERAS)):
        minutes = {int(cow): Routine.random(rng).day(rng).astype(int) for cow in pen}
        camera = cameras.camera_named(books, f"pen {number}").name
        write_day(books, alerts.hour_of(now()) - timedelta(1), minutes, camera, TRACK_MINUTES)
    cutout = books.farm.objects.put("cutouts", pack_cutout(Cutout.whole(np.zeros((8, 8, 3), np.uint8))))
    usual = {"farm_id": books.farm.id, "modality": "coat", "origin": "machine", "behaviour": "standing"}
    usual |= {"cutout": cutout, "model": books.model}
    rows = [
        usual | {"animal_id": cow, "tail": pack_array(rng.normal(size=FEATURES + 1) / FEATURES**0.5)}
        for cow in herd
        for _ in range(references.PER_ANIMAL)
    ]
    books.session.execute(insert(Reference), rows)
    galleries.new_version(books, "bench")


def _repeat(books: Books, days: int) -> None:
    """The same day again, for each earlier one."""
    session, kinds = books.session, (Stream, Track, Segment)
    streams, tracks, segments = (session.scalars(select(func.max(kind.id))).one() for kind in kinds)
    session.execute(text("SET LOCAL session_replication_role = replica"))  # Copies need no checking.
    for back in range(1, days):
        shifts: dict[type[Row], dict[str, object]] = {
            Stream: {"id": back * streams, "started_at": timedelta(-back), "part": back},
            Track: {
                "id": back * tracks,
                "stream_id": back * streams,
                **dict.fromkeys(("first_seen", "last_seen"), -86_400 * back),
            },
            Segment: {"id": back * segments, "track_id": back * tracks},
        }
        for (kind, shift), first_day in zip(shifts.items(), (streams, tracks, segments), strict=True):
            columns = [c.op("+")(literal(shift[c.name])) if c.name in shift else c for c in kind.__table__.c]
            session.execute(
                insert(kind).from_select(
                    kind.__table__.c.keys(), select(*columns).where(kind.id <= first_day)
                )
            )

"""A console in this process, on a real port, with farms that have something of everything."""

import io
import re
from contextlib import contextmanager
from datetime import timedelta
from threading import Thread

import httpx2
import numpy as np
from PIL import Image
from sqlalchemy import select

from herdmark.herd import cameras, galleries, keys, log, webhooks
from herdmark.herd.farm import embedded_farm
from herdmark.pipeline import answers
from herdmark.stores.tables import Alert, Errand, FrameRow, Model, Stream, Turn, now
from herdmark_services.api.desk import Office
from herdmark_services.api.server import listening, serve
from herdmark_services.common.service import Service
from herdmark_services.common.settings import Settings
from scripted import film, standing

NASTY = ("<script>alert(1)</script>", "=1+1")
NOWHERE = "http://127.0.0.1:9"


@contextmanager
def serving(stores, home, **settings):
    """Yields its address."""
    office = Office(Settings(home=home, **{"api_requests_a_minute": 10**6} | settings), stores, False)
    service, door = Service(), listening("127.0.0.1", 0)
    (thread := Thread(target=serve, args=(office, service, door))).start()
    try:
        yield f"http://127.0.0.1:{door.getsockname()[1]}"
    finally:
        service.stopping.set()
        thread.join()


def key_for(farm, role="manager", every_farm=False):
    with farm.writing() as books:
        return keys.issue(books.session, None if every_farm else farm.id, f"the {role}", role)[1]


def client(url, key=None):
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    return httpx2.Client(base_url=url, headers=headers, timeout=120, trust_env=False, verify=False)


def logged_in(url, key):
    browser = client(url)
    assert (
        browser.post("/login", data={"key": key, "token": token_in(browser.get("/login"))}).status_code == 303
    )
    return browser


def token_in(page):
    return re.search(r'name="token" value="(\w+)"', page.text)[1]


def jpeg():
    Image.fromarray(np.zeros((90, 160, 3), np.uint8)).save(buffer := io.BytesIO(), "JPEG")
    return buffer.getvalue()


def full_farm(home, name):
    """In a new home, the first row of every kind is the first farm's, and track 3 matched a reference."""
    farm = embedded_farm(home, name)
    for number, cows in enumerate(["ab", "abc"]):
        film(
            farm,
            f"{NASTY[0]}{number}.mp4",
            standing(*cows),
            now() - timedelta(hours=3 - number),
            camera=NASTY[0],
        )
    with farm.writing() as books:
        for label, number in zip(list(log.labels(books).values()), NASTY, strict=False):
            answers.name(books, label, number)
        camera = cameras.camera_named(books, NASTY[0])
        camera.height, camera.width = 540, 960
        stream = books.session.scalars(select(Stream).filter_by(farm_id=farm.id)).first()
        first = books.session.scalars(select(FrameRow).filter_by(stream_id=stream.id, sequence=0)).one()
        cameras.show(camera, stream, first, jpeg, is_first=True)
        galleries.new_version(books, NASTY[0])
        webhooks.add(books, f"{NOWHERE}/hook", [NOWHERE])
        own, report = {"farm_id": farm.id}, farm.objects.put("reports", b"<p>A month")
        books.add(Errand(**own, kind="video", title=NASTY[0], details={}, state="done"))
        books.add(Turn(**own, month="2026-03", state="refused", report=report))
        books.add(Model(**own, number=1, family="coat", run="", recipe={}, data=NASTY[0], trained_on=[]))
        books.add(
            Alert(**own, animal_id=min(log.labels(books)), kind="unseen", reason="Not seen.", raised_at=now())
        )
        books.row.reviewed_at = now() + timedelta(1)
    return farm


def answers_of(stores, home, farm, key):
    routes = (
        "animals",
        "sightings",
        "galleries",
        "changes",
        "cameras",
        "questions",
    )
    with serving(stores, home) as url:
        api = client(f"{url}/api/v1/farms/{farm.id}", key)
        return [api.get(route).raise_for_status().json() for route in routes]

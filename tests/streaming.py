"""Sending to a platform as a box would, and reading what became of it."""

import io
import json
from contextlib import closing
from datetime import UTC, datetime
from functools import cache

import numpy as np
import urllib3
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import select

from herdmark.herd import gaps
from herdmark.sim.clip import Clip, herd_of
from herdmark.stores.tables import FrameRow, Stream
from herdmark_services.common.broker import Letter, topic
from herdmark_services.common.messages import Frame

PEN = Clip(herd_of(list("abc"), np.random.default_rng(0)), 12, seed=1, fps=1, width=480)


@cache
def pictures():
    return [rendering.picture for rendering in PEN.renderings()]


def to_and_fro(number):
    return (pictures() + pictures()[-2:0:-1])[number % (2 * PEN.seconds - 2)]


def frame(number, camera="pen", **fields):
    Image.fromarray(to_and_fro(number)).save(jpeg := io.BytesIO(), "JPEG", quality=85)
    usual = {"stream": "run", "source": camera, "started_at": datetime(2026, 3, 1, tzinfo=UTC)}
    usual |= {"sequence": number, "offset_s": number, "duration_s": 1, "width": PEN.width}
    return Frame(**usual | {"camera": camera, "jpeg": jpeg.getvalue()} | fields)


def send(edge, messages, lane="backlog", farm=None):
    name = topic(lane, farm or edge.farm)
    letters = [
        Letter(name, b"pen", m) if isinstance(m, bytes) else Letter(name, m.camera.encode(), m.pack())
        for m in messages
    ]
    with edge.kafka.reached(), closing(edge.kafka.producer()) as producer:
        edge.kafka.deliver(producer, letters)


def frames_of(farm, **of_stream):
    """In the order in which they were stored."""
    columns = (*FrameRow.__table__.c, Stream.camera, Stream.lane, Stream.started_at, Stream.content)
    own = select(*columns).join(Stream).filter_by(farm_id=farm.id, **of_stream)
    with farm.reading() as books:
        return books.session.execute(own.order_by(FrameRow.id)).all()


def gaps_of(farm, cause=None):
    with farm.reading() as books:
        return [gap for gap in gaps.gaps(books) if cause in (None, gap.cause)]


def is_finished(farm):
    with farm.reading() as books:
        waiting = books.session.scalars(select(Stream.close_after).filter_by(farm_id=farm.id)).all()
    return bool(waiting) and not any(waiting)


def metric(port, name, **labels):
    """The sum of the samples that bear these labels."""
    page = urllib3.request("GET", f"http://127.0.0.1:{port}/metrics").data.decode()
    samples = (sample for family in text_string_to_metric_families(page) for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def lines(text):
    return [json.loads(line) for line in text.splitlines()]

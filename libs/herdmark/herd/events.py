"""Sightings that wait to be announced. They are stored with their frame, so that none is lost or invented."""

from collections.abc import Callable, Collection, Sequence
from typing import Literal

from sqlalchemy import delete, select

from herdmark.herd.farm import Books
from herdmark.herd.sightings import Sighting, sightings_in
from herdmark.stores.forms import Stores
from herdmark.stores.tables import Event, FrameRow, Stream

BATCH = 500


class SightingEvent(Sighting):
    """Of several events with one `id`, the last holds."""

    format: Literal[1] = 1
    id: str
    farm: str | None
    stream: int  # within which `track` is unique


def queue(books: Books, frame: FrameRow) -> None:
    stream = books.session.get_one(Stream, frame.stream_id)
    for sighting in sightings_in(books, stream, frame_id=frame.id):
        identity = f"{stream.id}-{sighting.frame}-{sighting.track}"
        event = SightingEvent(id=identity, farm=books.farm.slug, stream=stream.id, **dict(sighting))
        books.session.add(Event(farm_id=books.farm.id, camera=stream.camera, body=event.model_dump_json()))


def relay(stores: Stores, farm_ids: Collection[int], send: Callable[[Sequence[Event]], None]) -> int:
    """Hands the oldest to `send`, and forgets them if it returns. Relays take turns, to keep the order."""
    with stores.writing() as session:
        oldest = select(Event).where(Event.farm_id.in_(farm_ids)).order_by(Event.id).limit(BATCH)
        if events := session.scalars(oldest.with_for_update()).all():
            send(events)
            session.execute(delete(Event).where(Event.id.in_([event.id for event in events])))
    return len(events)

"""The monthly job as the platform schedules it, on two Ray workers, while a camera streams."""

import time
from itertools import count

import pytest
from sqlalchemy import select

from adapting import given_a_poor_model, glimpses, plant
from herdmark.errors import HerdmarkError
from herdmark.herd import galleries, turns
from herdmark.stores.tables import Reference, Track
from herdmark.training import promotion
from herdmark_services.common.settings import Port
from scripted import stored
from servers import until
from streaming import frame, frames_of, gaps_of, metric, send


def answers(farm, edge, camera, numbers=range(5)):
    """From a camera that has no tracks yet."""
    send(edge, (frame(n, camera, stream=camera) for n in numbers))
    until(lambda: len(frames_of(farm, camera=camera)) == len(numbers))
    return sorted((s.frame, s.box, s.animal) for s in stored(farm) if s.source == camera)


def teachers(farm):
    """The models under which its references were learned."""
    taught = select(Track.model).join(Reference).where(Reference.animal_id.is_not(None))
    with farm.reading() as books:
        return set(books.session.scalars(taught.where(Reference.farm_id == farm.id)))


def test_a_new_model_goes_live_as_frames_stream_and_rollback_takes_back_what_it_taught(stack, new_farm):
    farm, edge = new_farm()
    old, sent = given_a_poor_model(farm, 0.6).models["coat"], count()
    answers(farm, edge, "first")
    before = answers(farm, edge, "before")
    assert len({animal for *_, animal in before} - {None}) >= 2

    def reported():
        number = next(sent)
        send(edge, [frame(0, sequence=number, offset_s=number)])  # A still pen teaches the old model nothing.
        time.sleep(1.5)
        with farm.reading() as books:
            return [turn for turn in turns.turns(books) if turn.report and turn.state != "skipped"]

    plant(farm, glimpses("fisheye"))
    [turn] = until(reported, 600)
    assert turn.state == "promoted", turn.note
    with farm.reading() as books:
        version, new = galleries.current(books), books.model
        assert farm.manifest("coat", version.manifest).model == new != old
    assert until(farm.shelves["coat"].current).number == version.number
    frames = next(sent)
    until(lambda: len(frames_of(farm, camera="pen")) == frames)
    assert ({row.kind for row in frames_of(farm)}, gaps_of(farm)) == ({"picture"}, [])
    assert not metric(stack.settings.port(Port.INGEST), "herdmark_dead_letters_total", farm=edge.farm)

    answers(farm, edge, "with the new model", range(12))
    assert teachers(farm) == {old, new}
    promotion.roll_back(farm, "coat")
    assert teachers(farm) == {old}
    assert answers(farm, edge, "after") == before


def test_there_is_one_adaptation_at_a_time(stores):
    with stores.alone(), pytest.raises(HerdmarkError, match="being adapted already"), stores.alone():
        pass
    with stores.alone():
        pass

from contextlib import closing
from pathlib import Path

import msgpack
import pytest
from kafka import TopicPartition
from kafka.errors import GroupAuthorizationFailedError, KafkaError, TopicAuthorizationFailedError

from herdmark.errors import UnavailableError
from herdmark.herd import animals, galleries
from herdmark.herd.farm import Farm, embedded_farm
from herdmark.pipeline import corrections
from herdmark_services.common import farms
from herdmark_services.common.broker import Broker, topic
from herdmark_services.common.edge_file import EdgeFile
from herdmark_services.common.messages import Hello
from herdmark_services.ingest.intake import GROUP
from herdmark_services.rehearsals.farms import announced
from scripted import film, herd, names_in, standing, stored
from servers import until
from streaming import frame, frames_of, lines, send


def test_one_farms_credentials_open_nothing_of_anothers(new_farm):
    (farm, edge), (_, intruder) = new_farm(), new_farm()
    send(edge, [frame(0)])
    until(lambda: announced(edge))
    with closing(intruder.kafka.producer()) as producer:
        others = [topic(kind, edge.farm) for kind in ("frames", "backlog", "sightings", "dead")]
        for name in [*others, topic("sightings", intruder.farm), topic("dead", intruder.farm)]:
            with pytest.raises(TopicAuthorizationFailedError):
                producer.send(name, frame(1).pack()).get(20)
    for name in others:
        with closing(intruder.kafka.consumer()) as consumer:
            assert not consumer.partitions_for_topic(name)
    with closing(intruder.kafka.consumer()) as thief, closing(edge.kafka.consumer()) as owner:
        for consumer in (thief, owner):
            consumer.assign([TopicPartition(topic("sightings", edge.farm), number) for number in range(4)])
        until(lambda: owner.poll(200))
        assert not thief.poll(2000)
    for group in (GROUP, f"farm.{edge.farm}.app"):
        consumer = intruder.kafka.consumer(group_id=group)
        with closing(consumer), pytest.raises(GroupAuthorizationFailedError):
            consumer.committed(TopicPartition(topic("sightings", intruder.farm), 0), timeout_ms=20_000)
    with intruder.kafka.admin() as admin:
        assert not set(others) & set(admin.list_topics())
        with pytest.raises(KafkaError):
            admin.delete_topics(others)
    assert len(frames_of(farm)) == 1


def test_a_payload_that_claims_another_farm_changes_nothing_there(new_farm, stack):
    (victim, theirs), (farm, edge) = new_farm(), new_farm()
    claims = {"farm": theirs.farm, "farm_id": victim.id, "prefix": victim.prefix}
    send(edge, [msgpack.packb(frame(n).model_dump() | claims, datetime=True) for n in range(6)])
    until(lambda: len(frames_of(farm)) == 6 and announced(edge))
    assert {event.farm for event in announced(edge).values()} == {edge.farm}
    assert (frames_of(victim), herd(victim), announced(theirs)) == ([], [], {})
    assert all(key.startswith("models/") for key in victim.objects)


def test_a_farm_is_added_renewed_and_removed(operator, stack):
    name, broker = "Ó Dálaigh's <Farm>", Broker.of(stack.settings)
    assert "not a time zone" in operator("farm", "add", name, "--time-zone", "Mars", succeeds=False).stderr
    operator("farm", "add", name, "--time-zone", "europe/dublin")
    path = Path("o-dalaighs-farm.edge.toml")
    assert path.stat().st_mode & 0o077 == 0
    row = {"farm": name, "id": "o-dalaighs-farm", "where": "platform", "time_zone": "Europe/Dublin"}
    assert row | {"shares": False} in lines(operator("farm", "list", "--json").stdout)
    assert "already has" in operator("farm", "add", name, "--out", "again.toml", succeeds=False).stderr

    operator("farm", "renew", name, "--out", "new.toml")
    old, edge = EdgeFile.read(path), EdgeFile.read(Path("new.toml"))
    with pytest.raises(UnavailableError):
        send(old, [Hello().pack()])
    farm = Farm(*farms.locate(stack.settings, name))
    film(farm, "video", standing("a"))

    assert "was not removed" in operator("farm", "remove", name, typed="n\n", succeeds=False).stderr
    with closing(edge.kafka.producer()) as connected:
        connected.send(topic("frames", edge.farm), Hello().pack()).get(20)
        operator("farm", "remove", name, typed="y\n")
        with pytest.raises(KafkaError):
            connected.send(topic("frames", edge.farm), Hello().pack()).get(30)
    with broker.admin() as admin:
        assert not any(edge.farm in name for name in admin.list_topics())
    with pytest.raises(UnavailableError), edge.kafka.admin():
        pass
    assert (list(farm.objects), farm.shelves["coat"].current()) == ([], None)
    assert edge.farm not in operator("farm", "list", "--json").stdout
    assert "never given again" in operator("farm", "add", name, "--out", "again.toml", succeeds=False).stderr


def test_an_embedded_farm_moves_to_the_platform_whole(operator, stack, new_farm):
    film(new_farm()[0], "so that ids differ", standing("x", "y"))
    old = embedded_farm(stack.settings.home, "Old Barn")
    film(old, "first", standing("a", "b"))
    film(old, "second", standing("a", "c"))
    with old.writing() as books:
        animals.rename(books, animals.called(books, "P-0001"), "1042")
    lists = (["sightings"], ["herd", "list"], ["gallery", "list"])
    before = [operator(*words, "--farm", "Old Barn", "--json").stdout for words in lists]

    operator("farm", "add", "Old Barn")
    assert [operator(*words, "--farm", "Old Barn", "--json").stdout for words in lists] == before
    assert list(old.objects) == []
    farm = Farm(*farms.locate(stack.settings, "Old Barn"))
    assert farm.stores.database.dialect.name == "postgresql"
    assert names_in(film(farm, "third", standing("c", "a", "d"))) == {"P-0003", "1042", "P-0004"}
    with farm.writing() as books:
        corrections.roll_back(books, 1)
        assert len(galleries.live(books).herd) == 4
    assert "1042" in names_in(stored(farm))

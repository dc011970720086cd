from herdmark.frames.files import DEPTH_FILES, pictures_by_animal
from herdmark.pipeline.intake import take_in
from herdmark.pipeline.readers import local_reader
from herdmark_services.common.broker import Broker, topic
from herdmark_services.common.edge_file import Camera
from herdmark_services.common.messages import unpack
from herdmark_services.rehearsals.farms import Box, announced, values_in
from pigs import FRAMES, recorded, walks, write_backs
from scripted import stored
from servers import until
from streaming import is_finished


def test_a_recording_of_pigs_goes_from_the_edge_to_named_sightings(stack, new_farm, tmp_path):
    farm, edge = new_farm()
    farm.adopt("dorsal")
    known = pictures_by_animal(write_backs(tmp_path / "pen", "abc", range(3)), DEPTH_FILES)
    files = [(name, path) for name, paths in known.items() for path in paths]
    take_in(farm, local_reader("dorsal", farm.weights), files, print)
    edge.cameras = [Camera(name="alley", source=str(recorded(tmp_path / "alley.db3", walks("bca"))))]
    edge.uplink_mbit = 50
    with Box(stack.settings, edge).running() as box:
        until(lambda: not box.process())
    sent = [unpack(value) for value in values_in(Broker.of(stack.settings), topic("depth", edge.farm))]
    shown = [message.sequence for message in sent if message.depth.png]
    assert 6 <= len(shown) < 3 * FRAMES / 2
    until(lambda: is_finished(farm))
    until(lambda: len(announced(edge)) == len(shown))
    events = list(announced(edge).values())
    assert [(s.frame, s.animal) for s in stored(farm)] == [(n, "bca"[n // FRAMES]) for n in shown]
    assert list({event.track: event.animal for event in events}.values()) == list("bca")
    assert all(0.5 < event.height_m < 0.75 for event in events)

from herdmark.frames.picture import decode_jpeg
from herdmark.herd import cameras
from herdmark.stores.tables import Model
from herdmark.training import promotion
from herdmark.training.recipe import read_recipe
from herdmark_services.common.broker import Broker, topic
from herdmark_services.common.edge_file import Camera
from herdmark_services.common.messages import MAX_SIDE, Frame, unpack
from herdmark_services.common.settings import Port
from herdmark_services.rehearsals.farms import Box, record_to_and_fro, values_in
from office import client, key_for
from servers import until
from streaming import PEN
from taught import camera_of


def test_a_mask_is_pending_until_the_box_has_it_and_then_hides_the_rest(stack, new_farm, tmp_path):
    farm, edge = new_farm()
    api = client(
        f"http://127.0.0.1:{stack.settings.port(Port.CONSOLE)}/api/v1/farms/{farm.id}", key_for(farm)
    )
    record_to_and_fro(PEN, video := tmp_path / "pen.mp4", 300)
    edge.cameras = [Camera(name="pen", source=str(video), replay=True)]
    box = Box(stack.settings, edge)

    def sent():
        messages = map(unpack, values_in(Broker.of(stack.settings), topic("frames", edge.farm)))
        return [decode_jpeg(m.jpeg, MAX_SIDE) for m in messages if isinstance(m, Frame) and m.jpeg]

    def is_masked(picture, columns):
        return picture[:, -columns:].std() < 1 < picture[:, :100].std()

    with box.running():
        [camera] = until(lambda: [c for c in api.get("/cameras").json()["items"] if c["has_picture"]])
        assert not is_masked(sent()[-1], 100)
        own, left_half = f"/cameras/{camera['id']}", [(0, 0), (0.5, 0), (0.5, 1), (0, 1)]
        assert api.put(own, json={"settings": {"mask": left_half}}).json()["pending"]
        until(lambda: not api.get(own).json()["pending"])
        until(lambda: is_masked(sent()[-1], 100))
    with farm.writing() as books:  # As after a restore from before that mask, and a new one.
        row = cameras.camera_named(books, "pen")
        row.sent = row.confirmed = 0
        row.settings = row.settings | {"mask": [(0, 0), (0.25, 0), (0.25, 1), (0, 1)]}
    until(lambda: camera_of(farm, "pen").sent)
    unmasked, edge.spool = sum(not is_masked(picture, 300) for picture in sent()), tmp_path / "a new box"
    with Box(stack.settings, edge).running():
        until(lambda: not api.get(own).json()["pending"])
        until(lambda: is_masked(sent()[-1], 300))
    assert sum(not is_masked(picture, 300) for picture in sent()) == unmasked
    for route in (f"{own}/picture", "/sightings", "/questions", "/time-budgets", "/exports/archive", ""):
        assert api.get(str(api.base_url).rstrip("/") + route).status_code == 200


def test_a_video_a_rollback_and_a_promotion_are_jobs(stack, new_farm, tmp_path):
    farm, _ = new_farm()
    origin = f"http://127.0.0.1:{stack.settings.port(Port.CONSOLE)}"
    api = client(f"{origin}/api/v1/farms/{farm.id}", key_for(farm, "operator"))
    PEN.record(video := tmp_path / "pen.mp4")
    old = farm.models["segment"]
    promotion.promote(farm, "segment", old, old)
    with farm.writing() as books:
        model = books.add(
            Model(
                farm_id=farm.id,
                number=1,
                family="coat",
                run="",
                recipe=read_recipe("coat").model_dump(),
                data="",
                trained_on=[],
            )
        )
    asked = [
        api.post("/videos", files={"file": ("pen.mp4", video.read_bytes())}),
        api.post("/model-rollbacks", json={"family": "segment"}),
        api.post(f"/models/{model.id}/promote"),
    ]

    def ended():
        jobs = [api.get(f"/jobs/{answer.json()['id']}").json() for answer in asked]
        return all(job["state"] in ("done", "failed") for job in jobs) and jobs

    jobs = until(ended, 300)
    assert [job["state"] for job in jobs] == ["done", "done", "failed"]
    assert "unfinished" in jobs[2]["note"]
    assert len(api.get("/animals").json()["items"]) == 3
    with farm.reading() as books:
        assert books.row.earlier_models["segment"] == []

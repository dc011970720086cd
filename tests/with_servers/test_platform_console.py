from herdmark.frames.picture import decode_jpeg
from herdmark.stores.tables import Model
from herdmark.training import promotion
from herdmark.training.recipe import read_recipe
from herdmark_services.common.broker import Broker, topic
from herdmark_services.common.edge_file import Camera
from herdmark_services.common.messages import MAX_SIDE, Frame, unpack
from herdmark_services.common.settings import Port
from herdmark_services.local.rehearsal import Box, record_to_and_fro, values_in
from office import client, key_for
from servers import until
from streaming import PEN


def test_a_mask_is_pending_until_the_box_has_it_and_then_hides_the_rest(stack, new_farm, tmp_path):
    farm, edge = new_farm()
    api = client(
        f"http://127.0.0.1:{stack.settings.port(Port.CONSOLE)}/api/v1/farms/{farm.id}", key_for(farm)
    )
    record_to_and_fro(PEN, video := tmp_path / "pen.mp4", 300)
    edge.cameras = [Camera(name="pen", source=str(video), replay=True)]
    box = Box(stack.settings, edge)

    def newest_is_masked():
        sent = map(unpack, values_in(Broker.of(stack.settings), topic("frames", edge.farm)))
        picture = decode_jpeg([m.jpeg for m in sent if isinstance(m, Frame) and m.jpeg][-1], MAX_SIDE)
        return picture[:, -100:].std() < 1 < picture[:, :100].std()

    with box.running():
        [camera] = until(lambda: [c for c in api.get("/cameras").json()["items"] if c["has_picture"]])
        assert not newest_is_masked()
        own, left_half = f"/cameras/{camera['id']}", [(0, 0), (0.5, 0), (0.5, 1), (0, 1)]
        assert api.put(own, json={"settings": {"mask": left_half}}).json()["pending"]
        until(lambda: not api.get(own).json()["pending"])
        until(newest_is_masked)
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

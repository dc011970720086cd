"""Training on Ray Train and Ray Tune, from the platform's stores."""

import io
import time

import numpy as np
import psutil

from conftest import HERDMARK
from herdmark.herd import animals, registry
from herdmark.training import promotion, run
from herdmark.training.recipe import read_recipe
from herdmark.vision import hub
from herdmark.weights import Card
from herdmark.weights.networks import network_of, pack
from herdmark_services.common.stores import bucket_of
from labelled import write_herd
from scripted import herd, names_in, stored
from servers import until
from streaming import frame, frames_of, send

RECIPE = """
family = "coat"
batch = 2
steps = 12
learning_rate = 0.0005
[search]
learning_rate = [0.00001, 0.5]
"""


def test_a_search_and_two_workers_train_from_the_bucket_as_one_worker_does(
    operator, stack, new_farm, tmp_path
):
    (farm, edge), cows = new_farm(), write_herd(tmp_path / "cows", "abcdefghij", 6)
    with (bucket := bucket_of(stack.settings)).reached() as client:
        for path in cows.glob("*/*"):
            data = path.read_bytes()
            client.put_object(bucket.name, f"sets/{path.relative_to(tmp_path)}", io.BytesIO(data), len(data))
    (tmp_path / "recipe.toml").write_text(RECIPE)
    command = ["train", "recipe.toml", "--data", f"s3://{bucket.name}/sets/cows", "--farm", edge.farm]
    for model in (hub.DETECTOR, hub.SEGMENTER):
        hub.fetched(*model)  # The one thing for which a run may leave the machine.
    addresses = set()
    with psutil.Popen([HERDMARK, *command, "--workers", "2", "--tune"]) as process:
        while process.poll() is None:
            own = {child.pid for child in process.children(recursive=True)} | {process.pid}
            connections = (c for c in psutil.net_connections() if c.pid in own)
            addresses |= {address.ip for c in connections for address in (c.laddr, c.raddr) if address}
            time.sleep(1)
    assert "127.0.0.1" in addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    with farm.reading() as books:
        [model] = registry.models(books)
    assert model.recipe["learning_rate"] == 0.00001

    job, alone = run.Job.prepared(farm, read_recipe("recipe.toml", {"learning_rate": 0.00001}), cows), []
    weights = run.train(farm, job, lambda _, loss: alone.append(loss))
    assert abs(np.mean(model.curve["loss"]) / np.mean(alone) - 1) < 0.3
    assert (
        abs(model.verdict["checks"][0]["new"] - run.course_of(job.recipe).merit(farm, weights, job.held_out))
        < 0.1
    )


def test_a_model_is_promoted_while_frames_stream_and_the_farms_crops_can_be_trained_on(new_farm):
    farm, edge = new_farm()
    send(edge, map(frame, range(30)))
    until(lambda: len(frames_of(farm)) >= 9)
    card = Card.of(farm.weights("coat")).model_copy(update={"training_data": "the same again"})
    twin = farm.objects.put("models", pack(network_of(farm.weights("coat")), card))
    promotion.promote(farm, "coat", twin, farm.models["coat"])
    send(edge, map(frame, range(30, 36)))
    until(lambda: len(frames_of(farm)) == 36)
    assert (
        names_in(s for s in stored(farm) if s.frame >= 30) - {None}
        == set(herd(farm))
        == {"P-0001", "P-0002", "P-0003"}
    )

    with farm.writing() as books:
        for number in (1, 2):
            animals.rename(books, animals.called(books, f"P-000{number}"), f"104{number}")
    assert {portrait.animal for portrait in run.Job.prepared(farm, read_recipe("coat"), None).examples} == {
        "1041",
        "1042",
    }

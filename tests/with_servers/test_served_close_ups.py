import numpy as np

from herdmark.sim.phone import phone_picture
from photographed import cow, matched, saved, write_close_ups
from streaming import lines


def test_close_ups_are_read_by_serve_and_published_to_redis(operator, new_farm, tmp_path):
    farm, edge = new_farm()
    options = ("--farm", edge.farm, "--modality", "muzzle")
    operator("enroll", write_close_ups(tmp_path / "cows", "muzzle", "abc", range(3)), *options)
    assert farm.shelves["muzzle"].current().number == 1
    wide, _ = phone_picture(cow("face", "b"), cow("muzzle", "b"), 800, (900, 1200), np.random.default_rng(0))
    asked = [saved(wide, tmp_path / "wide.jpg"), *write_close_ups(tmp_path, "muzzle", "z", [0]).glob("z/*")]
    served = [line["animal"] for line in lines(operator("match", *asked, *options, "--json").stdout)]
    assert served == [match.animal for match in matched(farm, "muzzle", asked)] == ["b", None]

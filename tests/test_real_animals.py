"""The defaults on public pictures of real cows, which are kept outside the project."""

import json
from collections import Counter
from itertools import islice

import av
import numpy as np
import pytest

from herdmark.vision.view import angle_between

SECONDS = 12  # of each clip's 36, at 30 frames a second


def at(sightings, x, y):
    """The sightings whose box holds the point. Where the cows are is model-labelled."""
    return [s for s in sightings if s["box"][0] < x < s["box"][2] and s["box"][1] < y < s["box"][3]]


def usual(sightings, key):
    value, frames = Counter(s[key] for s in sightings).most_common(1)[0]
    assert frames >= 0.94 * SECONDS
    return value


def test_two_videos_of_one_pen(herdmark, real_data, tmp_path):
    def identify(name):
        with av.open(real_data / "barn_clips" / name) as whole, av.open(tmp_path / f"cut {name}", "w") as cut:
            stream = cut.add_stream_from_template(whole.streams.video[0])
            for packet in islice(whole.demux(video=0), 30 * SECONDS - 5):
                packet.stream = stream
                cut.mux(packet)
        herdmark("identify", tmp_path / f"cut {name}", "--farm", "home", "--out", tmp_path / name)
        return [json.loads(line) for line in (tmp_path / name / "sightings.jsonl").read_text().splitlines()]

    first = identify("6.mp4")
    assert 4 <= len({s["animal"] for s in first} - {None}) <= 7
    dark, white = at(first, 220, 160), at(first, 390, 140)
    assert len({usual(dark, "animal"), usual(white, "animal"), None}) == 3
    assert usual(dark, "behaviour") == usual(white, "behaviour") == "standing"
    for cow, facing in ((dark, 180), (white, 0)):
        assert np.mean(angle_between(np.array([s["orientation"] for s in cow], float), facing) < 45) >= 0.95

    second = identify("7.mp4")
    at_the_fence, in_front = at(second, 420, 170), at(second, 230, 240)
    assert usual(at_the_fence, "animal") == usual(white, "animal")
    assert usual(in_front, "behaviour") == "lying"
    assert not any(s["animal"] == usual(white, "animal") for s in second if s not in at_the_fence)
    assert not any(s["animal"] == usual(dark, "animal") for s in second if s not in in_front)
    newcomer = {s["animal"] for s in at(second, 400, 70)} - {None}
    assert not newcomer & {s["animal"] for s in first}


def test_five_references_from_above(herdmark, real_data):
    result = json.loads(
        herdmark("evaluate", real_data / "coat_opencows", "--role", "role_5shot", "--json").stdout
    )
    assert result["queries"] == pytest.approx(343, abs=3)
    assert result["rank"]["1"]["value"] >= 0.90
    assert result["default"]["named_correctly"]["value"] >= 0.60
    assert result["default"]["strangers_named"]["value"] <= 0.05

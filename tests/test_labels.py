import json
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from herdmark.errors import HerdmarkError
from herdmark.labels.folders import labelled, scene_of
from herdmark.labels.scene import mask_of, runs_of
from labelled import coco, kantool, via, write_frames
from streaming import PEN

RENDERING = next(replace(PEN, seed=3).renderings())
FRAMES = {"Frame 1.PNG": RENDERING}


def read(folder):
    return [scene_of(*found) for found in labelled(folder)]


def via_1(frames):
    return {
        name: {**entry, "regions": dict(enumerate(entry["regions"]))} for name, entry in via(frames).items()
    }


def via_project(frames):
    return {"_via_settings": {}, "_via_img_metadata": via(frames)}


def coco_runs(frames):
    content = coco(frames)
    for annotation, figure in zip(content["annotations"], RENDERING.figures, strict=True):
        runs = runs_of(figure.mask)
        annotation["segmentation"] = {"size": runs["size"], "counts": runs["counts"].decode()}
    return content


@pytest.mark.parametrize("form", [via, via_1, via_project, coco, coco_runs])
def test_outlines_are_read(tmp_path, form):
    [scene] = read(write_frames(tmp_path / "data", FRAMES, form))
    for mask, figure in zip(map(mask_of, scene.masks), RENDERING.figures, strict=True):
        assert (mask & figure.mask).sum() / (mask | figure.mask).sum() > 0.8


@pytest.mark.parametrize("form", [kantool, coco])
def test_skeletons_are_read(tmp_path, form):
    [scene] = read(write_frames(tmp_path / "data", FRAMES, form))
    assert scene.skeletons.orientations == pytest.approx([figure.orientation for figure in RENDERING.figures])
    assert scene.skeletons.behaviours.argmax(1).tolist() == [
        [None, "left", "right"].index(f.side) for f in RENDERING.figures
    ]


def test_kantools_hidden_points_and_ignored_regions(tmp_path):
    content, folder = kantool(RENDERING), write_frames(tmp_path / "data", FRAMES, kantool)
    content["keypoints"]["nose"][0] = [np.nan, np.nan]
    content["masks"] = {
        "0": {"points": dict(enumerate({"x": x, "y": y} for x, y in ((0, 0), (100, 0), (0, 100))))}
    }
    (folder / "Frame 1.json").write_text(json.dumps(content), encoding="utf-8-sig")
    (folder / "skeleton.json").write_text('{"0": {"name": "withers"}}')
    [scene] = read(folder)
    assert np.isnan(scene.skeletons.keypoints).sum() == 2
    assert mask_of(scene.ignored).sum() == pytest.approx(5000, rel=0.02)


def test_a_picture_in_two_label_files_is_one_scene(tmp_path):
    folder = write_frames(tmp_path / "data", FRAMES, kantool)
    (folder / "outlines.json").write_text(json.dumps(via(FRAMES)))
    [scene] = read(folder)
    assert len(scene.masks) == len(scene.skeletons.keypoints) == 3


def test_counts_are_read_as_a_spreadsheet_saves_them(tmp_path):
    folder = write_frames(tmp_path / "data", FRAMES, lambda _: {})
    (folder / "Counts.csv").write_text("January\n\nFilename;N_cows;beds\nframe 1.png; 3;1,2\n;;\n")
    assert [scene.count for scene in read(folder)] == [3]


@pytest.mark.parametrize(
    ("form", "old", "new", "message"),
    [
        (via, "Frame 1", "Frame 2", "it labels Frame 2.PNG, and no pictures have that name"),
        (via, '"all_points_x": [', '"all_points_x": [1, ', "a polygon has"),
        (via, "polygon", "rect", "only polygons"),
        (via, "}}", "}", "not JSON"),
        (coco, '"width": 480', '"width": 1920', "do not fit Frame 1.PNG, which is 480×270"),
        (coco, '"segmentation": [[', '"segmentation": [[900, 900, ', "do not fit"),
        (coco, '"image_id": 0', '"image_id": 7', "image 7, which is not listed"),
        (coco, "withers", "left_ear", "the keypoints are left_ear"),
        (coco_runs, '"counts": "', '"counts": [10, 20], "was": "', "is damaged"),
        (kantool, '"nose": [', '"nose": [[1, 1], ', "differ in length"),
    ],
)
def test_a_label_file_that_does_not_fit_is_named(tmp_path, form, old, new, message):
    [file] = write_frames(tmp_path / "data", FRAMES, form).glob("*.json")
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(HerdmarkError, match=f"{file.name}: .*{message}"):
        read(file.parent)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from([via, coco, kantool]), st.data())
def test_any_damage_to_a_label_file_gives_scenes_or_a_reason(tmp_path, form, data):
    folder = tmp_path / "data"
    if not folder.exists():
        write_frames(folder, FRAMES, kantool)
    parent = content = json.loads(json.dumps(form(RENDERING if form is kantool else FRAMES)))
    while True:
        key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))
        if not isinstance(parent[key], dict | list) or not parent[key] or data.draw(st.integers(0, 3)) == 0:
            break
        parent = parent[key]
    parent[key] = data.draw(st.sampled_from([None, "", "x", -1, 1e300, np.inf, [], {}, [[]], [1]]))
    (folder / "Frame 1.json").write_text(json.dumps(content))
    with suppress(HerdmarkError):
        assert all(scene.picture.shape == (270, 480, 3) for scene in read(folder))

"""Small simulated data sets, written as labelling tools write them."""

import json

import cv2
import numpy as np
from PIL import Image

from herdmark.sim.clip import herd_of
from herdmark.sim.portraits import Shot, portrait, torso_box
from herdmark.vision.skeleton import KEYPOINTS


def write_herd(folder, names, pictures, seed=0):
    """Close crops from above, a folder for each animal."""
    rng = np.random.default_rng(seed)
    for name, cow in herd_of(list(names), rng).items():
        (folder / name).mkdir(parents=True)
        for number in range(pictures):
            picture, figure = portrait(cow, Shot(rng.uniform(0, 360), rng.uniform(70, 90), False, 1), rng)
            Image.fromarray(picture[torso_box(figure, rng)]).save(folder / name / f"{number}.png")
    return folder


def polygon_of(mask):
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return max(contours, key=cv2.contourArea).reshape(-1, 2)


def via(frames):
    def region(figure):
        xs, ys = polygon_of(figure.mask).T.tolist()
        return {"shape_attributes": {"name": "polygon", "all_points_x": xs, "all_points_y": ys}}

    return {name: {"filename": name, "regions": list(map(region, r.figures))} for name, r in frames.items()}


def coco(frames):
    images = [
        {
            "id": n,
            "file_name": f"C:\\labels\\{name}",
            "height": r.picture.shape[0],
            "width": r.picture.shape[1],
        }
        for n, (name, r) in enumerate(frames.items())
    ]
    annotations = [
        {
            "image_id": n,
            "category_id": 1,
            "segmentation": [polygon_of(figure.mask).ravel().tolist()],
            "keypoints": np.column_stack([figure.keypoints, np.full(6, 2)]).ravel().tolist(),
            "behaviour": " ".join(filter(None, (figure.behaviour, figure.side))),
        }
        for n, rendering in enumerate(frames.values())
        for figure in rendering.figures
    ]
    return {"images": images, "annotations": annotations, "categories": [{"id": 1, "keypoints": KEYPOINTS}]}


def kantool(rendering):
    codes = {None: "01", "left": "10", "right": "11"}
    return {
        "keypoints": {
            name: [f.keypoints[n].tolist() for f in rendering.figures] for n, name in enumerate(KEYPOINTS)
        },
        "behaviour": {"behaviour": {str(n): codes[f.side] for n, f in enumerate(rendering.figures)}},
        "masks": {},
    }


def write_frames(folder, frames, form):
    folder.mkdir(parents=True)
    for name, rendering in frames.items():
        Image.fromarray(rendering.picture).save(folder / name)
        if form is kantool:
            (folder / name).with_suffix(".json").write_text(json.dumps(kantool(rendering)))
    if form is not kantool:
        (folder / "labels.json").write_text(json.dumps(form(frames)))
    return folder

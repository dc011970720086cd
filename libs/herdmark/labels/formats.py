"""COCO, VIA and Kantool files, each read into the labels of its pictures."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, BeforeValidator, FiniteFloat, TypeAdapter, ValidationError

from herdmark.arrays import Array
from herdmark.errors import HerdmarkError
from herdmark.labels.scene import Runs
from herdmark.vision.skeleton import KEYPOINTS
from herdmark.vision.view import BEHAVIOURS

MAX_BYTES = 500_000_000
Outline = list[Array] | Runs  # polygons, each n × 2
KANTOOL_BEHAVIOURS = {
    "00": "standing",
    "01": "standing",
    "02": "standing",
    "10": "lying_left",
    "11": "lying_right",
}


@dataclass
class Labels:
    """Of one picture, in its own pixels."""

    file: str  # or for Kantool the name without its suffix
    size: tuple[int, int] | None = None
    outlines: list[Outline] | None = None
    keypoints: list[Array] | None = None
    behaviours: list[str | None] = field(default_factory=list)  # one for each skeleton
    ignored: list[Outline] = field(default_factory=list)
    count: int | None = None


def read_labels(path: Path) -> list[Labels]:
    """None from a JSON file of another kind, such as a tool's own settings."""
    if path.stat().st_size > MAX_BYTES:
        raise HerdmarkError(f"{path}: past the limit of {MAX_BYTES // 10**6} MB for a label file")
    try:
        content = json.loads(path.read_bytes())
        if not isinstance(content, dict):
            return []
        if {"images", "annotations"} <= content.keys():
            return list(_Coco.model_validate(content).labels())
        if isinstance(content.get("keypoints"), dict):
            return [_Kantool.model_validate(content).labels(path.stem)]
        entries = content.get("_via_img_metadata", content)
        if any(isinstance(entry, dict) and "regions" in entry for entry in entries.values()):
            return [
                entry.labels() for entry in TypeAdapter(dict[str, _Via]).validate_python(entries).values()
            ]
    except ValidationError as error:
        fault = error.errors()[0]
        raise HerdmarkError(f"{path}: {'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise HerdmarkError(f"{path}: not JSON ({error})") from None
    except ValueError as error:
        raise HerdmarkError(f"{path}: {error}") from None
    return []


def _listed(value: Any) -> Any:
    """Some tools write a list as a table of its items by number."""
    return list(value.values()) if isinstance(value, dict) else value


def _polygon(xs: list[float], ys: list[float]) -> Array:
    if len(xs) != len(ys) or len(xs) < 3:
        raise ValueError(f"a polygon has {len(xs)} x and {len(ys)} y; it needs three or more of each, alike")
    return np.column_stack([xs, ys])


def _skeleton(points: dict[str, tuple[float, float]]) -> Array:
    named = {name.strip().lower().replace(" ", "_"): point for name, point in points.items()}
    if KEYPOINTS[0] not in named:
        raise ValueError(f"the keypoints are {', '.join(named) or 'unnamed'}, not {', '.join(KEYPOINTS)}")
    return np.array([named.get(name, (np.nan, np.nan)) for name in KEYPOINTS], float)


class _Shape(BaseModel):
    name: str
    all_points_x: list[FiniteFloat] = []
    all_points_y: list[FiniteFloat] = []


class _Region(BaseModel):
    shape_attributes: _Shape


class _Via(BaseModel):
    filename: str
    regions: Annotated[list[_Region], BeforeValidator(_listed)]

    def labels(self) -> Labels:
        shapes = [region.shape_attributes for region in self.regions]
        if other := {shape.name for shape in shapes} - {"polygon", "polyline"}:
            raise ValueError(f"{self.filename} has a {min(other)}, and only polygons outline an animal")
        return Labels(self.filename, outlines=[[_polygon(s.all_points_x, s.all_points_y)] for s in shapes])


class _Point(BaseModel):
    x: FiniteFloat
    y: FiniteFloat


class _Area(BaseModel):
    points: Annotated[list[_Point], BeforeValidator(_listed)]


class _Kantool(BaseModel):
    keypoints: dict[str, list[tuple[float, float]]]
    behaviour: dict[str, dict[int, str | None]] = {}
    masks: Annotated[list[_Area], BeforeValidator(_listed)] = []

    def labels(self, stem: str) -> Labels:
        if len({len(points) for points in self.keypoints.values()}) > 1:
            raise ValueError("the keypoints' lists differ in length")
        animals = [
            dict(zip(self.keypoints, row, strict=True)) for row in zip(*self.keypoints.values(), strict=True)
        ]
        codes = self.behaviour.get("behaviour", {})
        return Labels(
            stem,
            keypoints=list(map(_skeleton, animals)),
            behaviours=[KANTOOL_BEHAVIOURS.get(codes.get(n) or "") for n in range(len(animals))],
            ignored=[[_polygon([p.x for p in a.points], [p.y for p in a.points])] for a in self.masks],
        )


class _Image(BaseModel):
    id: int | str
    file_name: str
    width: int
    height: int


class _Category(BaseModel):
    id: int
    name: str = ""
    keypoints: list[str] = []


class _Runs(BaseModel):
    size: tuple[int, int]
    counts: str | list[int]


class _Annotation(BaseModel):
    image_id: int | str
    category_id: int
    iscrowd: bool = False
    segmentation: list[list[FiniteFloat]] | _Runs | None = None
    keypoints: list[FiniteFloat] = []
    behaviour: str | None = None

    def outline(self) -> Outline | None:
        if isinstance(self.segmentation, _Runs):
            return self.segmentation.model_dump()
        return [_polygon(points[::2], points[1::2]) for points in self.segmentation or []] or None


class _Coco(BaseModel):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category] = []

    def labels(self) -> Iterator[Labels]:
        outlined, posed = (
            any(a.segmentation for a in self.annotations),
            any(a.keypoints for a in self.annotations),
        )
        if not outlined and not posed:
            raise ValueError("it has neither polygons nor keypoints; boxes alone will not do")
        pictures = {
            i.id: Labels(i.file_name, (i.width, i.height), [] if outlined else None, [] if posed else None)
            for i in self.images
        }
        categories = {category.id: category for category in self.categories}
        for annotation in self.annotations:
            if annotation.image_id not in pictures:
                raise ValueError(f"an annotation is of image {annotation.image_id}, which is not listed")
            _add(
                annotation,
                categories.get(annotation.category_id, _Category(id=0)),
                pictures[annotation.image_id],
            )
        yield from pictures.values()


def _add(annotation: _Annotation, category: _Category, labels: Labels) -> None:
    outline = annotation.outline()
    if annotation.iscrowd:
        labels.ignored += [outline] if outline else []
        return
    if labels.outlines is not None:
        if not outline:
            raise ValueError(f"an animal in {labels.file} has no polygon, though others have")
        labels.outlines.append(outline)
    if labels.keypoints is not None and annotation.keypoints:
        if len(annotation.keypoints) != 3 * len(category.keypoints):
            raise ValueError(f"an animal in {labels.file} has other keypoints than her category names")
        triples = zip(category.keypoints, np.reshape(annotation.keypoints, (-1, 3)), strict=True)
        labels.keypoints.append(_skeleton({n: (x, y) if v else (np.nan, np.nan) for n, (x, y, v) in triples}))
        behaviour = (annotation.behaviour or category.name).strip().lower().replace(" ", "_")
        labels.behaviours.append(behaviour if behaviour in BEHAVIOURS else None)

"""A folder of frames and label files, checked and made into scenes."""

from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

import numpy as np
from pycocotools import mask as rle

from herdmark.errors import HerdmarkError
from herdmark.frames.files import PICTURES, files_under
from herdmark.frames.picture import read_picture
from herdmark.frames.table import read_table
from herdmark.labels.formats import Labels, Outline, read_labels
from herdmark.labels.scene import Runs, Scene, mask_of, runs_of
from herdmark.vision.cutout import resized, shrunk
from herdmark.vision.instances import WORKING_SIDE
from herdmark.vision.skeleton import Skeletons
from herdmark.vision.view import BEHAVIOURS

MAX_SCENES = 20_000
OVERHANG = 0.1  # of the picture, by which a label may stick out


def label_files(folder: Path) -> list[Path]:
    found = files_under(folder, frozenset({".json", ".csv"}))
    return [path for path in found if path.suffix.lower() == ".json" or path.name.lower() == "counts.csv"]


def labelled(folder: Path) -> list[tuple[Path, Path, Labels]]:
    """Each label file, picture and its labels. No picture is opened yet."""
    if not folder.is_dir():
        raise HerdmarkError(
            f"{folder}: {'give the folder that holds it' if folder.exists() else 'no such folder'}"
        )
    pictures: dict[str, list[Path]] = {}
    for path in files_under(folder, PICTURES):
        for name in (path.name, path.stem):
            pictures.setdefault(name.casefold(), []).append(path)
    found: dict[Path, tuple[Path, Path, Labels]] = {}
    for file in label_files(folder):
        for labels in read_labels(file) if file.suffix.lower() == ".json" else _counts(file):
            path = _picture_of(file, labels.file, pictures)
            # A picture in two files is one scene, or it could be both trained on and held out.
            _, _, first = found.setdefault(path, (file, path, labels))
            for name, value in vars(labels).items():
                setattr(
                    first, name, getattr(first, name) or (getattr(first, name) if value is None else value)
                )
    if len(found) > MAX_SCENES:
        raise HerdmarkError(f"{folder}: past the limit of {MAX_SCENES} labelled frames")
    return list(found.values())


def scene_of(file: Path, path: Path, labels: Labels) -> Scene:
    source = read_picture(path)
    picture, size = shrunk(source, WORKING_SIDE), source.shape[1::-1]
    height, width = picture.shape[:2]
    scale = np.divide((width, height), size)

    def require_fit(fits: bool) -> None:
        if not fits:
            raise HerdmarkError(f"{file}: the labels do not fit {path.name}, which is {size[0]}×{size[1]}")

    def placed(points: np.ndarray) -> np.ndarray:
        require_fit(not (np.abs(points / size - 0.5) > 0.5 + OVERHANG).any())
        return np.asarray(points * scale)

    def runs(outline: Outline) -> Runs:
        if isinstance(outline, list):
            return dict(
                rle.merge(rle.frPyObjects([placed(p).ravel().tolist() for p in outline], height, width))
            )
        require_fit(outline["size"] == size[::-1])
        try:
            packed = outline if isinstance(outline["counts"], str) else rle.frPyObjects(outline, *size[::-1])
            if runs_of(mask := mask_of(packed)) != rle.merge([packed]):
                raise ValueError("its runs do not fill the picture")
            return runs_of(resized(mask.astype(np.float32), width, height) > 0.5)
        except (ValueError, OverflowError):
            raise HerdmarkError(f"{file}: a mask of {path.name} is damaged") from None

    require_fit(labels.size in (None, size))
    skeletons = None
    if labels.keypoints is not None:
        behaviours = np.array([[shown == name for name in BEHAVIOURS] for shown in labels.behaviours], float)
        skeletons = Skeletons(placed(np.reshape(labels.keypoints, (-1, 6, 2))), behaviours.reshape(-1, 3))
    return Scene.of(
        path,
        picture,
        masks=None
        if labels.outlines is None
        else [mask for mask in map(runs, labels.outlines) if rle.area(mask)],
        skeletons=skeletons,
        count=labels.count,
        ignored=dict(rle.merge(list(map(runs, labels.ignored)))) if labels.ignored else None,
    )


def _picture_of(file: Path, name: str, pictures: dict[str, list[Path]]) -> Path:
    """Tools save paths of the machine that they ran on, so folders count only between namesakes."""
    parts = PureWindowsPath(name).parts or ("",)
    candidates = pictures.get(parts[-1].casefold(), [])
    for closer in (
        lambda path: path.parts[-2:] == parts[-2:],
        lambda path: file.parent in path.parents,
        lambda path: any(folder.name in file.stem for folder in set(path.parents) - set(file.parents)),
    ):
        candidates = list(filter(closer, candidates)) or candidates
    if len(candidates) != 1:
        raise HerdmarkError(
            f"{file}: it labels {name}, and {len(candidates) or 'no'} pictures have that name"
        )
    return candidates[0]


def _counts(file: Path) -> Iterator[Labels]:
    _, rows = read_table(file, {"file": ("filename",), "count": ("n_cows", "cows", "animals")})
    for line, row in rows:
        if not row["count"].isdecimal():
            raise HerdmarkError(
                f"{file}, line {line}: the count must be a whole number, not {row['count']!r}"
            )
        yield Labels(row["file"], count=int(row["count"]))

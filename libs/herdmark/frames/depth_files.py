"""Single depth frames: a 16-bit PNG, a CSV table, or a cloud in PLY or PCD."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from herdmark.arrays import Array
from herdmark.errors import HerdmarkError
from herdmark.frames.depth import FARTHEST, FOCAL_LENGTH, MAX_PIXELS, Depth, Intrinsics
from herdmark.frames.depth_camera import METRES_IN, UNDESCRIBED, DepthCamera, unknown
from herdmark.frames.files import DEPTH_FILES, RECORDINGS, require_content
from herdmark.frames.frame import Frame, Moment
from herdmark.frames.picture import Still, opened
from herdmark.frames.realsense import Recording
from herdmark.modalities import Modality

MAX_BYTES = 200_000_000
FEWEST_POINTS = 3000
NUMBERS_IN_A_TITLE = 20
USUAL_DISTANCE = (0.25, 12.0)  # metres
WIDEST = 2.0  # of a cloud's view: sideways, for each unit away


class DepthStill:
    """A depth file, as a source of one frame."""

    duration_s = 0.0
    damage = started_at = None

    def __init__(self, path: Path, camera: DepthCamera) -> None:
        self.path, self.camera = path, camera.completed_for(path)
        self.shape = self._depth().metres.shape

    def frames(self, fps: float) -> Iterator[Frame]:
        yield Frame(Moment(0, 0.0, 0.0), (depth := self._depth()).picture, depth)

    def _depth(self) -> Depth:
        path, kind = self.path, self.path.suffix.lower()
        require_content(path)
        if kind not in DEPTH_FILES:
            raise HerdmarkError(f"{path}: depth is read from .png, .csv, .ply, .pcd, .bag and .db3 files")
        if path.stat().st_size > MAX_BYTES:
            raise HerdmarkError(f"{path}: past the limit of {MAX_BYTES // 10**6} MB for one depth frame")
        if kind in (".ply", ".pcd"):
            return _seen(path, _cloud(path), self.camera.units)
        values, lens = _png(path) if kind == ".png" else _table(path), self.camera.intrinsics
        if values.size > MAX_PIXELS:
            raise HerdmarkError(f"{path}: past the limit of {MAX_PIXELS} pixels for a depth frame")
        values = np.where(np.isfinite(values) & (values > 0), values, 0)
        _require_points(path, int(np.count_nonzero(values)))
        if lens is None or (kind == ".png" and not self.camera.units):
            raise unknown(
                path, ["units"] * (kind == ".png" and not self.camera.units) + ["intrinsics"] * (not lens)
            )
        rows, columns = values.shape
        if not (0.2 < lens.cx / columns < 0.8 and 0.2 < lens.cy / rows < 0.8):
            raise HerdmarkError(
                f"{path}: it is {columns}×{rows}, so intrinsics with that cx and cy are not its own"
            )
        metres = values.astype(np.float64) * _scale(path, values[values > 0], self.camera.units)
        return Depth(np.where(metres < FARTHEST, metres, 0).astype(np.float32), lens)


def open_depth(path: Path, camera: DepthCamera) -> DepthStill | Recording:
    return Recording(path) if path.suffix.lower() in RECORDINGS else DepthStill(path, camera)


def require_readable(path: Path, modality: Modality, camera: DepthCamera = UNDESCRIBED) -> None:
    open_depth(path, camera) if modality == "dorsal" else Still(path)


def _png(path: Path) -> Array:
    with opened(path) as image:
        if not image.mode.startswith("I"):
            raise HerdmarkError(
                f"{path}: an 8-bit or colour picture holds no distances; save depth as a 16-bit PNG"
            )
        return np.array(image)


def _table(path: Path) -> Array:
    """With a semicolon or a tab between the cells, a comma is a decimal point."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    lines = [line for line in text.splitlines() if line.strip(' \t,;"')]
    last = lines[-1] if lines else ""
    separator = next((mark for mark in ";\t," if mark in last), None)
    rows = [line.replace('"', "").strip(" ").removesuffix(separator or "") for line in lines]
    rows = [row if separator == "," else row.replace(",", ".") for row in rows]
    titles = next((n for n, row in enumerate(rows) if not _is_title(row, separator)), 0)
    try:
        return np.loadtxt(rows[titles:] or ["0"], comments=None, delimiter=separator, ndmin=2)
    except ValueError as error:
        cause = str(error).partition(";")[0].rstrip(".")
        raise HerdmarkError(f"{path}: not a table with a distance for each pixel ({cause:.120})") from None


def _is_title(row: str, separator: str | None) -> bool:
    """A row of distances with one bad cell is none, and is refused."""
    numbers = sum(bool(re.fullmatch(r"[\d. ]+", cell)) for cell in row.split(separator))
    return bool(re.search(r"(?i)(?![naeif])[^\W\d]", row)) and numbers <= NUMBERS_IN_A_TITLE


def _cloud(path: Path) -> Array:
    from pypcd4.pypcd4 import PointCloud
    from trimesh.exchange.ply import load_ply

    try:
        with path.open("rb") as file:
            if path.suffix.lower() == ".pcd":
                return np.array(PointCloud.from_fileobj(file).numpy(("x", "y", "z")), float)
            return np.array(load_ply(file, skip_materials=True).get("vertices", ()), float).reshape(-1, 3)
    except Exception:  # Neither library has an error of its own.
        raise HerdmarkError(f"{path}: not a point cloud with x, y and z, or cut short") from None


def _seen(path: Path, points: Array, units: str | None) -> Depth:
    """Through a lens that is just coarse enough to leave no gaps between the points."""
    points = points[np.isfinite(points).all(1) & (points[:, 2] != 0)]
    _require_points(path, len(points))
    if np.median(points[:, 2]) < 0:  # as the RealSense viewer saves them: y up, and z towards the camera
        points = points * (1, -1, -1)
    in_view = np.abs(points[:, :2]).max(1) < WIDEST * points[:, 2]
    if in_view.mean() < 0.95:
        raise HerdmarkError(f"{path}: the cloud must be as the camera saw it: from the origin, along z")
    points = points[in_view] * _scale(path, points[:, 2], units)
    rays = points[:, :2] / points[:, 2:]
    low, span = rays.min(0), np.ptp(rays, axis=0).clip(1e-3)
    area = np.prod(span) * (np.histogramdd(rays, 20)[0] > 0).mean()
    focal = float(np.clip(0.85 * np.sqrt(len(points) / area), 20, 1.2 * FOCAL_LENGTH))
    (cx, cy), (columns, rows) = (-focal * low).clip(0), (focal * (span + low.clip(0)) + 1).astype(int)
    return Depth.of_points(points, Intrinsics(fx=focal, fy=focal, cx=cx, cy=cy), (rows, columns))


def _require_points(path: Path, count: int) -> None:
    if not count:
        raise HerdmarkError(f"{path}: nothing was measured: every distance in it is zero or NaN")
    if count < FEWEST_POINTS:
        raise HerdmarkError(
            f"{path}: too few points: {count}, where a back and the floor need {FEWEST_POINTS}"
        )


def _scale(path: Path, distances: Array, units: str | None) -> float:
    """Tables and clouds are in metres, unless they cannot be."""
    scale = METRES_IN[units or "m"]
    usual = scale * float(np.median(distances))
    if USUAL_DISTANCE[0] < usual < USUAL_DISTANCE[1]:
        return scale
    if units is None:
        raise unknown(path, ["units"])
    raise HerdmarkError(f"{path}: its units cannot be {units}, or most of it would be {usual:.3g} m away")

import numpy as np
import pytest
from PIL import Image
from pypcd4 import Encoding, PointCloud

from herdmark.dorsal.extraction import backs_in
from herdmark.errors import BadPictureError, HerdmarkError
from herdmark.frames.depth import Depth
from herdmark.frames.depth_camera import UNDESCRIBED, DepthCamera
from herdmark.frames.depth_files import open_depth
from herdmark.frames.realsense import EVERY_FRAME, Recording
from herdmark.sim.alley import LENS
from pigs import CAMERA, FPS, MORNING, glimpse, recorded, walks

DEPTH = glimpse("a")
POINTS = DEPTH.points[DEPTH.metres > 0].astype(np.float32)
LENS_ONLY, IN_MM = DepthCamera(intrinsics=LENS), DepthCamera(units="mm", intrinsics=LENS)


def read(path, camera=UNDESCRIBED):
    return next(open_depth(path, camera).frames(1)).depth


def table(metres=DEPTH.metres, separator=",", point=".", end="\n"):
    return end.join(separator.join(f"{d:.3f}".replace(".", point) for d in row) for row in metres) + end


def ply(points):
    axes = "".join(f"property float {axis}\n" for axis in "xyz")
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(points)}\n{axes}end_header\n"
    return header.encode() + points.astype("<f4").tobytes()


def written(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize(
    "text",
    [
        table(),
        table(separator=";", point=",", end="\r\n"),
        table(separator="\t"),
        table(separator=" "),
        table(end=",\n\n"),
        "\ufeffPen 4, depth in metres\n\n" + table(),
        table(np.where(DEPTH.metres > 0, DEPTH.metres, np.nan)),
    ],
    ids=["plain", "european", "tabs", "spaces", "loose", "title", "nan"],
)
def test_a_table_reads_alike_however_it_was_saved(tmp_path, text):
    assert np.allclose(read(written(tmp_path / "a.CSV", text), LENS_ONLY).metres, DEPTH.metres, atol=1e-4)


def test_a_png_takes_its_camera_from_the_options_or_from_a_folder_above(tmp_path):
    (tmp_path / "1042").mkdir()
    path = written(tmp_path / "1042/a.png", DEPTH.png())
    with pytest.raises(HerdmarkError, match=r"a\.png.*--units mm.*--intrinsics fx"):
        read(path)
    with pytest.raises(HerdmarkError, match="does not say its units;"):
        read(path, LENS_ONLY)
    written(tmp_path / "camera.toml", CAMERA.upper())
    assert np.allclose(read(path).metres, DEPTH.metres, atol=1e-4)
    assert read(path, DepthCamera(intrinsics="200, 200, 212, 120")).lens.fx == 200


@pytest.mark.parametrize("kind", ["ply", "viewer.ply", "mm.ply", "pcd"])
def test_a_cloud_gives_the_back_that_its_frame_gives(tmp_path, kind):
    path = tmp_path / f"a.{kind}"
    if kind == "pcd":
        PointCloud.from_xyz_points(np.vstack([POINTS, [np.nan] * 3])).save(path, Encoding.BINARY_COMPRESSED)
    else:
        written(path, ply(POINTS * {"ply": 1, "viewer.ply": (1, -1, -1), "mm.ply": 1000}[kind]))
    [animal] = backs_in(read(path, DepthCamera(units="mm") if kind == "mm.ply" else UNDESCRIBED)).animals
    assert [*animal.size] == pytest.approx([*backs_in(DEPTH).animals[0].size], rel=0.04)


@pytest.mark.parametrize(
    ("name", "content", "camera", "message"),
    [
        ("a.png", Depth(0 * DEPTH.metres, LENS).png(), IN_MM, "nothing was measured"),
        ("a.csv", table(np.nan * DEPTH.metres), LENS_ONLY, "zero or NaN"),
        ("a.ply", ply(POINTS[:100]), UNDESCRIBED, "too few points: 100"),
        ("a.ply", ply(POINTS)[:5000], UNDESCRIBED, "cut short"),
        ("a.ply", ply(POINTS * 1000), UNDESCRIBED, "does not say its units"),
        ("a.ply", ply(POINTS * (1, 1, -1) + (0, 0, 2.05)), UNDESCRIBED, "as the camera saw it"),
        ("a.pcd", "hello", UNDESCRIBED, "not a point cloud"),
        ("a.csv", table(DEPTH.metres * 1000), LENS_ONLY, "does not say its units"),
        ("a.csv", table() + "1,2,3", LENS_ONLY, "number of columns changed"),
        ("a.png", DEPTH.png(), DepthCamera(units="m", intrinsics=LENS), "units cannot be m"),
        ("a.png", DEPTH.png(), DepthCamera(units="mm", intrinsics="425 425 424 240"), "not its own"),
        ("a.png", DEPTH.png()[:3000], IN_MM, "cut short"),
        ("a.jpg", "hello", IN_MM, "depth is read from"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, name, content, camera, message):
    with pytest.raises(HerdmarkError, match=rf"{name}: .*{message}"):
        read(written(tmp_path / name, content), camera)


def test_eight_bits_are_not_depth(tmp_path):
    Image.fromarray(DEPTH.picture[..., 0]).save(path := tmp_path / "a.png")
    with pytest.raises(HerdmarkError, match="8-bit"):
        read(path, IN_MM)
    for data in (path.read_bytes(), DEPTH.png()[:3000], b"hello"):
        with pytest.raises(BadPictureError):
            Depth.of_png(data, LENS)


@pytest.mark.parametrize("given", [{"units": "feet"}, {"intrinsics": "1,2,3"}, {"intrinsics": "0 0 1 1"}])
def test_a_bad_option_is_named(given):
    with pytest.raises(HerdmarkError, match=f"^--{next(iter(given))}"):
        DepthCamera.checked(given, "--")


def test_a_recording_gives_every_frame_once_in_its_own_units(tmp_path):
    depths = walks("a")
    recording = Recording(path := recorded(tmp_path / "a.db3", depths, unit=0.00025))
    frames = list(recording.frames(EVERY_FRAME))
    assert (recording.started_at, recording.damage, frames[0].depth.lens) == (MORNING, None, LENS)
    assert [frame.moment.offset_s for frame in frames] == pytest.approx(np.arange(len(depths)) / FPS)
    assert np.allclose([frame.depth.metres for frame in frames], [d.metres for d in depths], atol=0.0002)
    assert [frame.moment.duration_s for frame in recording.frames(1)] == [1, 1, 0.8]
    with pytest.raises(HerdmarkError, match=r"cut\.db3: .*cut short"):
        Recording(written(tmp_path / "cut.db3", path.read_bytes()[: path.stat().st_size // 2]))


def test_a_bad_cell_in_the_first_row_is_not_taken_for_a_title(tmp_path):
    (path := tmp_path / "depth.csv").write_text(
        "#REF!" + (",".join(["1.9"] * 80) + "\n")[3:] + ("1.9," * 80 + "\n") * 60
    )
    with pytest.raises(HerdmarkError, match="not a table"):
        open_depth(path, DepthCamera())

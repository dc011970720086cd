import struct
import zlib
from datetime import UTC, datetime

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image

from herdmark.errors import HerdmarkError
from herdmark.frames.files import PICTURES, VIDEOS, expanded, pictures_by_animal
from herdmark.frames.pen_mask import PenMask
from herdmark.frames.picture import Still, read_picture

pillow_heif.register_heif_opener()
SCENE = np.full((64, 96, 3), 60, np.uint8)
SCENE[:32, :32] = 220


def saved(path, image, **options):
    image.save(path, **options)
    return path


def assert_is_the_scene(path):
    picture = read_picture(path)
    assert picture.shape == SCENE.shape
    assert np.abs(picture.astype(int) - SCENE).mean() < 3


@pytest.mark.parametrize(
    ("name", "mode"),
    [("Vache é.JPG", "RGB"), ("a.jpeg", "L"), ("a.jpg", "CMYK"), ("a.png", "RGBA"), ("a.PNG", "LA"),
     ("a.webp", "RGB"), ("a.HEIC", "RGB")],
)  # fmt: skip
def test_every_format_and_mode_gives_the_same_picture(tmp_path, name, mode):
    assert_is_the_scene(saved(tmp_path / name, Image.fromarray(SCENE).convert(mode)))


def test_sixteen_bit_grey_is_scaled(tmp_path):
    assert_is_the_scene(saved(tmp_path / "deep.png", Image.fromarray(SCENE[..., 0].astype(np.uint16) * 257)))


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.heic"])
def test_exif_rotation_is_obeyed_once(tmp_path, name):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    assert_is_the_scene(saved(tmp_path / name, Image.fromarray(np.rot90(SCENE)), exif=exif.tobytes()))


def test_what_is_transparent_is_neither_white_nor_black(tmp_path):
    assert (read_picture(saved(tmp_path / "a.png", Image.new("RGBA", (8, 8)))) == 128).all()


def test_the_time_taken_is_read_with_its_zone(tmp_path):
    exif = Image.Exif()
    tags = exif.get_ifd(ExifTags.IFD.Exif)
    tags[ExifTags.Base.DateTimeOriginal], tags[ExifTags.Base.OffsetTimeOriginal] = (
        "2026:03:01 14:30:00",
        "+02:00",
    )
    still = Still(saved(tmp_path / "a.jpg", Image.fromarray(SCENE), exif=exif))
    assert still.started_at == datetime(2026, 3, 1, 12, 30, tzinfo=UTC)


def test_a_huge_picture_is_refused_from_its_header(tmp_path):
    path = saved(tmp_path / "huge.png", Image.fromarray(SCENE))
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", 30000, 30000) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(HerdmarkError, match=r"huge\.png: 30000×30000 is past the limit"):
        read_picture(path)


@pytest.mark.parametrize("name", ["cut.jpg", "cut.png", "cut.webp", "cut.heic"])
def test_a_cut_picture_is_refused_by_name(tmp_path, name):
    noise = np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8)
    path = saved(tmp_path / name, Image.fromarray(noise))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(HerdmarkError, match=name):
        Still(path)


def test_litter_and_our_own_results_are_passed_over(tmp_path):
    wanted = ["cow/2.JPG", "cow/10.jpg", "pen.MP4"]
    litter = [".DS_Store", "cow/._2.JPG", "cow/Thumbs.db", "__MACOSX/cow/2.JPG", "out/pen.annotated.mp4"]
    for name in wanted + litter:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert expanded([tmp_path], PICTURES | VIDEOS) == [tmp_path / name for name in wanted]
    assert pictures_by_animal(tmp_path) == {"cow": [tmp_path / name for name in wanted[:2]]}


PEN = np.indices((64, 96))[1] < 48


@pytest.mark.parametrize(
    "pixels",
    [
        PEN,
        PEN * np.uint8(1),
        PEN * np.uint8(255),
        np.dstack([PEN * np.uint8(255)] * 4),
        np.dstack([np.zeros((64, 96, 3), np.uint8), ~PEN * np.uint8(255)]),
    ],
    ids=["one bit", "ones", "white", "white on clear", "black on clear"],
)
def test_a_mask_hides_the_neighbours_however_it_was_painted(tmp_path, pixels):
    shown = PenMask(saved(tmp_path / "mask.png", Image.fromarray(pixels))).apply(SCENE)
    assert (shown[PEN] == SCENE[PEN]).all()
    assert (shown[~PEN] == 128).all()


def test_a_mask_that_hides_everything_is_refused(tmp_path):
    with pytest.raises(HerdmarkError, match="all black"):
        PenMask(saved(tmp_path / "mask.png", Image.new("L", (8, 8))))

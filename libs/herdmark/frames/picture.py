"""Still pictures as phones and cameras save them."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from herdmark.arrays import Picture
from herdmark.errors import BadPictureError, HerdmarkError
from herdmark.frames.files import require_content
from herdmark.frames.frame import Frame, Moment

MAX_PIXELS = 200_000_000  # the largest that phones take
FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "BMP", "TIFF")


class Still:
    """A picture, as a source of one frame."""

    duration_s = 0.0
    damage = None

    def __init__(self, path: Path) -> None:
        self.path = path
        with opened(path) as image:
            self.shape = (image.height, image.width)
            self.started_at = _taken_at(image)

    def frames(self, fps: float) -> Iterator[Frame]:
        yield Frame(Moment(0, 0.0, 0.0), read_picture(self.path))


def read_picture(path: Path) -> Picture:
    with opened(path) as image:
        return flattened(image, background="grey")  # White or black would pass for coat.


def decode_jpeg(data: bytes, longest: int, needed: int | None = None) -> Picture:
    """If only so many pixels of its long side are `needed`, it may be decoded at a half or a quarter."""
    try:
        with Image.open(io.BytesIO(data), formats=["JPEG"]) as image:
            if max(image.size) > longest:
                raise BadPictureError(f"the picture is past the limit of {longest} pixels a side")
            if needed:
                image.draft("RGB", (needed * image.width // max(image.size), 1))
            return np.array(image.convert("RGB"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise BadPictureError("the picture is not a whole JPEG") from None


def size_of(data: bytes) -> tuple[int, int]:
    """Width and height, from the header alone."""
    return Image.open(io.BytesIO(data)).size


def flattened(image: Image.Image, background: str) -> Picture:
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, background), image.convert("RGBA"))
    return np.array(image.convert("RGB"))


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """The picture, decoded and upright."""
    require_content(path)
    pillow_heif.register_heif_opener()
    Image.MAX_IMAGE_PIXELS = None  # Our own limit is checked below, from the header.
    try:
        with Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                size, limit = f"{image.width}×{image.height}", MAX_PIXELS // 10**6
                raise HerdmarkError(f"{path}: {size} is past the limit of {limit} megapixels")
            ImageOps.exif_transpose(image, in_place=True)
            yield image
    except UnidentifiedImageError:
        raise HerdmarkError(f"{path}: not a JPEG, PNG, WebP, HEIC, BMP or TIFF picture") from None
    except PermissionError:
        raise
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise HerdmarkError(f"{path}: the picture is damaged or cut short ({str(error).strip()})") from None


def _taken_at(image: Image.Image) -> datetime | None:
    tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
    day, _, time = str(tags.get(ExifTags.Base.DateTimeOriginal, "")).strip("\0 ").partition(" ")
    zone = str(tags.get(ExifTags.Base.OffsetTimeOriginal, "")).strip("\0 ")
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(f"{day.replace(':', '-')}T{time}{zone}").astimezone(UTC)
    return None

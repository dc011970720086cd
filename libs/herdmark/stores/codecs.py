"""The byte forms of what is stored beside the rows."""

import io
import zlib
from functools import cache

import numpy as np
from PIL import Image

from herdmark.arrays import Array, Picture
from herdmark.vision.cutout import Cutout

QUICKLY = {"compress_level": 1, "compress_type": zlib.Z_RLE}  # a third of the time, for a few more bytes


def pack_cutout(cutout: Cutout, quickly: bool = False) -> bytes:
    """A PNG with the mask as its alpha. The pixels outside the mask are kept."""
    return _saved(
        np.dstack([cutout.picture, cutout.mask * np.uint8(255)]), "PNG", **(QUICKLY if quickly else {})
    )


def unpack_cutout(data: bytes) -> Cutout:
    layers = np.array(Image.open(io.BytesIO(data)))
    return Cutout(layers[..., :3].copy(), layers[..., 3] > 0)


def pack_jpeg(picture: Picture) -> bytes:
    return _saved(picture, "JPEG", quality=88)


def pack_array(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, np.ascontiguousarray(array, np.float32))
    return buffer.getvalue()


def unpack_array(data: bytes) -> Array:
    """It is read-only. A gallery has thousands, and numpy would parse the same header for each."""
    start = 10 + int.from_bytes(data[8:10], "little")
    return np.frombuffer(data, np.float32, offset=start).reshape(_shape(data[8:start]))


@cache
def _shape(header: bytes) -> tuple[int, ...]:
    return np.lib.format.read_array_header_1_0(io.BytesIO(header))[0]


def _saved(pixels: Array, kind: str, **options: int) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind, **options)
    return buffer.getvalue()

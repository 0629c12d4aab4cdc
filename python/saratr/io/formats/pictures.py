"""PNG, JPEG and BMP, decoded by Pillow."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from io import BytesIO

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from saratr.io.formats import tiff
from saratr.io.formats.raster import (
    MAX_DECODED_PIXELS,
    Contents,
    Raster,
    Values,
    decoded_once,
    require_one_page,
)
from saratr.io.source import Source, UnreadableError, check_unpacked_size

_EDGES = np.s_[0], np.s_[-1], np.s_[:, 0], np.s_[:, -1]
_TOO_LARGE = f"is too large: over the limit of {MAX_DECODED_PIXELS:,} pixels for a picture. Save it as a TIFF"


@contextmanager
def open_picture(source: Source) -> Iterator[Contents]:
    """Open a picture, or a TIFF, by its contents. It is read the way up that a viewer shows it."""
    with source.open() as file:
        signature = file.read(4)
        if signature in tiff.SIGNATURES:
            with tiff.open_tiff(source, file) as contents:
                yield contents
            return
        check_unpacked_size(size := file.seek(0, os.SEEK_END))
        file.seek(0)
        data = file.read(size)
    with _open(data) as picture:
        if picture.height * picture.width > MAX_DECODED_PIXELS:
            raise UnreadableError(_TOO_LARGE)
        require_one_page(getattr(picture, "n_frames", 1))
        # The base class's method looks at the header alone, where a PNG's own would decode the pixels.
        orientation = Image.Image.getexif(picture).get(ExifTags.Base.Orientation, 1)
        shape = tiff.upright_shape((picture.height, picture.width), orientation)
        read = decoded_once(partial(_decode, picture, data, orientation))
        yield {"": Raster(shape, 1 if _is_grey(picture) else 3, read)}


def has_white_margins(values: Values) -> bool:
    """Whether a picture is framed in white, as a saved figure is."""
    if values.dtype != np.uint8:
        return False
    grey = values[0].filled(0) if hasattr(values, "filled") else values[0]
    for edge in _EDGES:
        levels = grey[edge].tobytes()  # bytes count sooner than so small an array
        if 2 * levels.count(255) <= len(levels):
            return False
    return bool(grey.min() < 255)


def _open(data: bytes) -> Image.Image:
    try:
        return Image.open(BytesIO(data), formats=("JPEG", "PNG", "BMP"))
    except UnidentifiedImageError:
        raise UnreadableError("is damaged, or not a picture that can be decoded") from None
    except Image.DecompressionBombError, Image.DecompressionBombWarning:
        raise UnreadableError(_TOO_LARGE) from None


def _is_grey(picture: Image.Image) -> bool:
    return picture.mode == "L" or picture.mode.startswith("I")


def _decode(picture: Image.Image, data: bytes, orientation: int) -> Values:
    if picture.format == "PNG":
        _open(data).verify()  # decoding alone passes over its checksums
    values: Values
    if _is_grey(picture):
        values = np.asarray(picture)[None]
        if picture.has_transparency_data:
            values = np.ma.masked_equal(values, picture.info["transparency"])
    elif picture.format == "PNG" and ";16" in str(getattr(picture, "tile", "")):
        values = tiff.read_deep_png(data)  # Pillow keeps only the high byte of these
    else:
        channels = np.moveaxis(np.asarray(picture.convert("RGBA")), -1, 0)
        values = channels[:3]
        if picture.has_transparency_data:
            values = np.ma.masked_array(values, np.broadcast_to(channels[3] == 0, values.shape))
    return tiff.upright(values, orientation)

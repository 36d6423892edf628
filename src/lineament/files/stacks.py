"""Files of several planes: PSFs by depth, a capture's bands, or a matrix for each colour."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np
from numpy.typing import NDArray

from lineament.errors import InputError
from lineament.files.captures import (
    RawFrame,
    SeveralPicturesError,
    array_in,
    from_samples,
    from_stored,
    one_frame,
)
from lineament.files.faults import MAX_PIXELS, check_size, reading
from lineament.files.kinds import TIFF, first_bytes
from lineament.files.pictures import Source

MOST_PLANES = 256


def read_stack(source: Source, most_pixels: int = MAX_PIXELS) -> list[RawFrame]:
    """Its planes in order; for one picture, that alone. `most_pixels` counts them all."""
    with reading(source):
        with contextlib.suppress(SeveralPicturesError):
            return [one_frame(source, most_pixels)]
        if (array := array_in(source, most_pixels)) is not None:
            planes = _split(array, most_pixels)
        elif isinstance(source, str | Path) and first_bytes(Path(source)).startswith(TIFF):
            planes = _pages(Path(source), most_pixels)
        else:
            return [one_frame(source, most_pixels)]
        if any(plane.values.shape != planes[0].values.shape for plane in planes):
            raise InputError(f"its {len(planes)} pages differ in size; save those that are meant")
        return planes


def has_three_pages(source: Source) -> bool:
    """Whether a TIFF leaves it open if its three planes are colours."""
    if not (isinstance(source, str | Path) and first_bytes(Path(source)).startswith(TIFF)):
        return False
    from tifffile import TiffFile

    from lineament.files import tiff

    with TiffFile(source) as file:
        return tiff.are_colour_planes(file, tiff.full_pages(file), "Q")


def _split(array: NDArray[np.generic], most_pixels: int) -> list[RawFrame]:
    """The planes lie along the first axis, or along the last if that is shorter."""
    array = array[0] if array.ndim == 4 and len(array) == 1 else array
    if array.ndim == 3 and array.shape[2] < len(array):
        array = np.moveaxis(array, 2, 0)
    _check(len(array), sorted(array.shape[1:])[-2:], most_pixels)
    return [from_samples(plane, most_pixels) for plane in array]


def _pages(path: Path, most_pixels: int) -> list[RawFrame]:
    from tifffile import TiffFile

    from lineament.files import tiff

    with TiffFile(path) as file:
        first, *others = pages = tiff.full_pages(file)
        count = len(pages) if others else first.samplesperpixel
        _check(count, (first.imagelength, first.imagewidth), most_pixels)
        if others:
            return [from_stored(tiff.read_page(page, most_pixels // count)) for page in pages]
        tiff.check_whole(first)
        return _split(cast(NDArray[np.generic], first.asarray()), most_pixels)


def _check(count: int, size: Sequence[int], most_pixels: int) -> None:
    if not 0 < count <= MOST_PLANES:
        raise InputError(f"a stack has from 1 to {MOST_PLANES} planes, not {count}")
    check_size(count * size[0], size[1], most_pixels)

"""Lensless captures and PSFs: the sensor's numbers, with no colour management."""

from pathlib import Path

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from lineament.errors import InputError
from lineament.files.pictures import (
    Source,
    check_size,
    from_memory,
    open_image,
    reading,
    split_alpha,
    stored_values,
)

_NPY, _NPZ, _TIFF = (b"\x93NUMPY",), (b"PK\x03\x04",), (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def read_capture(source: Source) -> Tensor:
    """(1 or 3, H, W). 8- and 16-bit values are scaled to 0…1; all others stay as they are."""
    with reading(source):
        if isinstance(source, Tensor | np.ndarray):
            values = from_memory(source)
        elif isinstance(source, Image.Image):
            values = stored_values(source)
        else:
            values = _read_file(Path(source))
    return split_alpha(values)[0].contiguous()


def _read_file(path: Path) -> Tensor:
    with path.open("rb") as stream:
        start = stream.read(8)
    if start.startswith(_NPY):
        return from_memory(np.load(path, mmap_mode="r"))
    if start.startswith(_NPZ):
        return from_memory(_only_array(path))
    if start.startswith(_TIFF):
        with tifffile.TiffFile(path) as tiff:
            check_size(tiff.pages.first.imagelength, tiff.pages.first.imagewidth)
            return from_memory(tiff.asarray())
    with open_image(path) as image:
        return stored_values(image, path)


def _only_array(path: Path) -> NDArray[np.generic]:
    with np.load(path) as archive:
        if len(archive.files) != 1:
            raise InputError(f"holds {len(archive.files)} arrays; save the one that is meant alone")
        return archive[archive.files[0]]

"""Lensless captures and PSFs: the sensor's numbers, with no colour management."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from lineament.errors import InputError
from lineament.files.decoding import decode, from_image
from lineament.files.faults import MAX_PIXELS, check_size, reading
from lineament.files.kinds import MAT, NPY, TIFF, ZIP, first_bytes
from lineament.files.pictures import Source, from_memory, split_alpha
from lineament.files.stored import Stored
from lineament.pixels import from_array


class SeveralPicturesError(InputError):
    """It holds more planes than a picture has; `read_stack` takes those."""


@dataclass(frozen=True, eq=False)
class RawFrame:
    """What a sensor gave, and what its file says of it."""

    values: Tensor
    """(1 or 3, H, W). 8- and 16-bit counts are scaled to 0…1; all others stay as they are."""
    counts: float = 1.0
    """The counts that a value of 1 stands for: 255, 65535, or 1 where nothing was scaled."""
    black_level: float | None = None
    white_level: float | None = None
    bayer: str | None = None
    balance: tuple[float, float, float] | None = None


def read_frame(source: Source, most_pixels: int = MAX_PIXELS) -> RawFrame:
    """A file past `most_pixels` is refused from its header."""
    with reading(source):
        return one_frame(source, most_pixels)


def one_frame(source: Source, most_pixels: int) -> RawFrame:
    if isinstance(source, Image.Image):
        check_size(source.height, source.width, most_pixels)
        return from_stored(from_image(source))
    if (array := array_in(source, most_pixels)) is not None:
        return from_samples(array, most_pixels)
    path = Path(cast(str, source))
    if first_bytes(path).startswith(TIFF):
        return _read_tiff(path, most_pixels)
    return from_stored(decode(path, most_pixels))


def array_in(source: Source, most_pixels: int) -> NDArray[np.generic] | None:
    """In memory, or in NumPy's or MATLAB's files; None for a picture format."""
    if isinstance(source, Tensor):
        return (source.float() if source.is_floating_point() else source).numpy(force=True)
    if isinstance(source, np.ndarray | Image.Image):
        return source if isinstance(source, np.ndarray) else None
    start = first_bytes(path := Path(source))
    if start.startswith(NPY):
        return np.asarray(np.load(path, mmap_mode="r"))
    if start.startswith(ZIP):
        with np.load(path) as archive:
            name = _only_picture({name: _shape(archive, name) for name in archive}, most_pixels)
            return np.asarray(archive[name])
    return _read_mat(path, most_pixels) if start.startswith(MAT) else None


def read_capture(source: Source) -> Tensor:
    return read_frame(source).values


def from_stored(stored: Stored) -> RawFrame:
    """The counts as the file holds them, whatever depth it states."""
    samples = stored.samples
    counts = _counts(samples.dtype.name)
    values = from_array(samples if counts > 1 else samples.astype(np.float32))
    if counts == 1:
        _check_alpha(values)
    return RawFrame(split_alpha(values)[0].contiguous(), counts)


def from_samples(array: NDArray[np.generic], most_pixels: int) -> RawFrame:
    shape, name = array.shape[array.ndim == 4 and len(array) == 1 :], array.dtype.name
    if len(shape) == 4 or (len(shape) == 3 and shape[2] > 4 and shape[0] not in (1, 3, 4)):
        raise SeveralPicturesError(
            f"an array of shape {array.shape} is not one grey, RGB or RGBA picture"
        )
    values = from_memory(array, most_pixels)
    if name != "uint8":
        _check_alpha(values)
    return RawFrame(split_alpha(values)[0].contiguous(), _counts(name))


def _counts(dtype: str) -> int:
    return np.iinfo(dtype).max if dtype in ("uint8", "int8", "uint16", "int16") else 1


def _check_alpha(values: Tensor) -> None:
    """A last band that varies is a measurement: a Bayer plane, or another wavelength."""
    _, last = split_alpha(values)
    if last is not None and (last != last[0, 0, 0]).any():
        raise SeveralPicturesError(
            f"its {len(values)} bands are not grey, RGB or RGBA; save one band or three, "
            "or a Bayer sensor's planes as their mosaic"
        )


def _shape(archive: np.lib.npyio.NpzFile, name: str) -> tuple[int, ...]:
    """From the header alone, since a small archive can unpack to any size."""
    assert archive.zip is not None
    with archive.zip.open(f"{name}.npy") as stream:
        np.lib.format.read_magic(stream)
        return np.lib.format.read_array_header_1_0(stream)[0]


def _only_picture(shapes: dict[str, tuple[int, ...]], most_pixels: int) -> str:
    """The one array that can be a picture; numbers and lists beside it are passed over."""
    names = [name for name, shape in shapes.items() if sum(length > 4 for length in shape) >= 2]
    if len(names) != 1:
        found = ", ".join(names) or "none"
        raise InputError(
            f"must hold one picture, but holds {found}; save the one that is meant alone"
        )
    *others, height, width = sorted(shapes[names[0]])
    check_size(height * -(-math.prod(others) // 4), width, most_pixels)
    return names[0]


def _read_mat(path: Path, most_pixels: int) -> NDArray[np.generic]:
    from scipy import io  # Slow to import.

    if io.matlab.matfile_version(path)[0] == 2:
        raise InputError("MATLAB 7.3 files are not read; save it with -v7")
    name = _only_picture({name: shape for name, shape, _ in io.whosmat(path)}, most_pixels)
    return np.asarray(io.loadmat(path, variable_names=[name])[name])


def _read_tiff(path: Path, most_pixels: int) -> RawFrame:
    from tifffile import TiffFile  # Photos, which import this module too, need none of it.

    from lineament.files import tiff

    with TiffFile(path) as file:
        pages = tiff.full_pages(file)
        if file.pages.first.is_dng:
            return _read_dng(path, most_pixels)
        if tiff.are_colour_planes(file, pages, "CQ"):
            return from_stored(tiff.read_planes(pages, most_pixels))
        if len(pages) > 1:
            raise SeveralPicturesError(
                f"must hold one picture, but holds {len(pages)} pages; "
                "save the one that is meant alone"
            )
        stored = tiff.read_page(pages[0], most_pixels)
    if stored.remarks:
        raise SeveralPicturesError(tiff.not_colour(pages[0]))
    return from_stored(stored)


def _read_dng(path: Path, most_pixels: int) -> RawFrame:
    from lineament.files.dng import sensor_counts

    raw = sensor_counts(path, most_pixels)
    values = from_memory(raw.counts).contiguous()
    return RawFrame(values, 65535, raw.black_level, raw.white_level, raw.bayer, raw.balance)

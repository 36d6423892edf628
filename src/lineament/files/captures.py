"""Lensless captures and PSFs: the sensor's numbers, with no colour management."""

from dataclasses import dataclass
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

_NPY, _NPZ, _MAT = b"\x93NUMPY", b"PK\x03\x04", b"MATLAB"
_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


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


def read_frame(source: Source) -> RawFrame:
    with reading(source):
        if isinstance(source, Tensor | np.ndarray):
            return _from_array(source)
        if isinstance(source, Image.Image):
            return _from_image(source, None)
        return _read_file(Path(source))


def read_capture(source: Source) -> Tensor:
    return read_frame(source).values


def _from_array(array: NDArray[np.generic] | Tensor) -> RawFrame:
    name = (
        array.dtype.name
        if isinstance(array, np.ndarray)
        else str(array.dtype).removeprefix("torch.")
    )
    counts = np.iinfo(name).max if name in ("uint8", "int8", "uint16", "int16") else 1
    return RawFrame(split_alpha(from_memory(array))[0].contiguous(), counts)


def _from_image(image: Image.Image, path: Path | None) -> RawFrame:
    deep = image.mode.startswith("I") or any(
        ";16" in str(t.args) for t in getattr(image, "tile", ())
    )
    counts = 1 if image.mode == "F" else 65535 if deep else 255
    return RawFrame(split_alpha(stored_values(image, path))[0].contiguous(), counts)


def _read_file(path: Path) -> RawFrame:
    with path.open("rb") as stream:
        start = stream.read(8)
    if start.startswith(_NPY):
        return _from_array(np.load(path, mmap_mode="r"))
    if start.startswith(_NPZ):
        with np.load(path) as archive:
            return _from_array(
                archive[_only_picture({name: _shape(archive, name) for name in archive})]
            )
    if start.startswith(_MAT):
        return _read_mat(path)
    if start.startswith(_TIFF):
        with tifffile.TiffFile(path) as tiff:
            check_size(tiff.pages.first.imagelength, tiff.pages.first.imagewidth)
            if tiff.pages.first.is_dng:
                return _read_dng(path)
            _only_picture({"the stack": tiff.series[0].shape})
            return _from_array(tiff.asarray())
    with open_image(path) as image:
        return _from_image(image, path)


def _shape(archive: np.lib.npyio.NpzFile, name: str) -> tuple[int, ...]:
    """From the header alone, since a small archive can unpack to any size."""
    assert archive.zip is not None
    with archive.zip.open(f"{name}.npy") as stream:
        np.lib.format.read_magic(stream)
        return np.lib.format.read_array_header_1_0(stream)[0]


def _only_picture(shapes: dict[str, tuple[int, ...]]) -> str:
    """The one array that can be a picture; numbers and lists beside it are passed over."""
    names = [name for name, shape in shapes.items() if sum(length > 4 for length in shape) >= 2]
    if len(names) != 1:
        found = ", ".join(names) or "none"
        raise InputError(
            f"must hold one picture, but holds {found}; save the one that is meant alone"
        )
    *others, height, width = sorted(shapes[names[0]])
    check_size(height * -(-int(np.prod(others)) // 4), width)
    return names[0]


def _read_mat(path: Path) -> RawFrame:
    from scipy import io  # Slow to import.

    if io.matlab.matfile_version(path)[0] == 2:
        raise InputError("MATLAB 7.3 files are not read; save it with -v7")
    name = _only_picture({name: shape for name, shape, _ in io.whosmat(path)})
    return _from_array(io.loadmat(path, variable_names=[name])[name])


def _read_dng(path: Path) -> RawFrame:
    import rawpy

    with path.open("rb") as stream, rawpy.imread(stream) as raw:
        check_size(raw.sizes.raw_height, raw.sizes.raw_width)
        counts, bayer = raw.raw_image_visible.copy(), None
        if counts.ndim == 3:
            counts = counts[..., : raw.num_colors]
        elif raw.num_colors > 1:
            bayer = "".join(
                chr(raw.color_desc[colour]) for colour in raw.raw_colors_visible[:2, :2].flat
            )
            if raw.raw_pattern.shape != (2, 2):
                raise InputError("only Bayer colour filters are supported")
        red, green, blue, _ = raw.camera_whitebalance
        balance = (red / green, 1.0, blue / green) if min(red, green, blue) > 0 else None
        black = float(np.mean(raw.black_level_per_channel))
        return RawFrame(
            from_memory(counts).contiguous(), 65535, black, raw.white_level, bayer, balance
        )

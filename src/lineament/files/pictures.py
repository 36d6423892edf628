"""Ordinary pictures, from files or from memory, as upright sRGB."""

import math
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from lineament.errors import InputError
from lineament.files.decoding import decode, from_image, open_image
from lineament.files.faults import MAX_PIXELS, check_size, reading
from lineament.files.profiles import in_srgb
from lineament.files.stored import Stored
from lineament.pixels import from_array, to_grey, to_rgb

__all__ = [
    "MAX_PIXELS",
    "Picture",
    "Source",
    "check_size",
    "from_memory",
    "open_image",
    "read_face",
    "read_picture",
    "reading",
    "split_alpha",
]

type Source = str | os.PathLike[str] | NDArray[np.generic] | Image.Image | Tensor

_CHANNELS = (1, 3, 4)
_GREY_TOLERANCE = 2.5 / 255


@dataclass(frozen=True, eq=False)
class Picture:
    pixels: Tensor
    """(1 or 3, H, W); grey stored as RGB has one channel."""
    alpha: Tensor | None = None
    remarks: tuple[str, ...] = ()
    """What the user must be told though it is no failure, such as pages that were not read."""


def read_picture(source: Source) -> Picture:
    """Integers are scaled by their file's depth or their type's; floats run from 0 to 1."""
    with reading(source):
        if isinstance(source, Tensor | np.ndarray):
            values, remarks = from_memory(source), tuple[str, ...]()
        else:
            stored = in_srgb(_stored(source))
            samples = stored.samples.astype(np.float32, order="C")
            samples /= stored.white
            values, remarks = torch.from_numpy(samples).permute(2, 0, 1), stored.remarks
        low, high = map(float, values.aminmax())
        if not math.isfinite(high - low):
            raise InputError("the picture holds values that are not numbers")
        if high > 2:
            raise InputError("floating-point pictures run from 0 to 1; for 0 to 255, use uint8")
    pixels, alpha = split_alpha(values.clamp(0, 1) if low < 0 or high > 1 else values)
    is_grey = len(pixels) == 3 and all(
        (pixels[:, ::step, ::step] - pixels[1, ::step, ::step]).abs().max()
        <= _GREY_TOLERANCE * high
        for step in (16, 1)
    )
    return Picture(to_grey(pixels) if is_grey else pixels, alpha, remarks)


def _stored(source: str | os.PathLike[str] | Image.Image) -> Stored:
    if not isinstance(source, Image.Image):
        return decode(Path(source))
    check_size(source.height, source.width)
    return from_image(source)


def read_face(path: Path) -> Tensor:
    """A face in FFHQ framing, as RGB."""
    face = to_rgb(read_picture(path).pixels)
    if face.shape[1] != face.shape[2]:
        raise InputError(f"{path}: an FFHQ-framed face is square")
    return face


def split_alpha(values: Tensor) -> tuple[Tensor, Tensor | None]:
    return (values[:-1], values[-1:]) if len(values) in (2, 4) else (values, None)


def from_memory(values: NDArray[np.generic] | Tensor, most_pixels: int = MAX_PIXELS) -> Tensor:
    """A picture from an array whose channels come first or last."""
    if isinstance(values, Tensor):
        values = (values.float() if values.is_floating_point() else values).numpy(force=True)
    if values.ndim == 4 and len(values) == 1:
        values = values[0]
    if values.ndim == 3 and values.shape[2] not in _CHANNELS and len(values) in _CHANNELS:
        values = np.moveaxis(values, 0, 2)
    if not (values.ndim == 2 or (values.ndim == 3 and values.shape[2] <= 4)):
        raise InputError(f"an array of shape {values.shape} is not one grey, RGB or RGBA picture")
    if values.dtype.kind not in "buif":
        raise InputError(f"an array of {values.dtype} is not a picture")
    check_size(values.shape[0], values.shape[1], most_pixels)
    # NumPy's default integers say nothing of depth, so their values are taken as they stand.
    wide = values.dtype.kind in "ui" and values.dtype.itemsize > 2
    return from_array(values.astype(np.float32) if wide else values)

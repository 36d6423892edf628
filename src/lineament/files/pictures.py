"""Ordinary pictures, from files or from memory, as upright sRGB."""

import contextlib
import io
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import cv2
import numpy as np
import pillow_heif
import torch
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError
from torch import Tensor

from lineament.errors import InputError, LineamentError
from lineament.files.quiet import no_warnings
from lineament.pixels import from_array, to_bytes, to_grey, to_rgb

pillow_heif.register_heif_opener()
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # Each fault gets our one line.

Source: TypeAlias = str | os.PathLike[str] | NDArray[np.generic] | Image.Image | Tensor

MAX_PIXELS = 120_000_000
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "PPM", "GIF", "HEIF", "AVIF", "JPEG2000")
"""Pillow's other readers include one that runs Ghostscript."""
_CHANNELS = (1, 3, 4)
_GREY_TOLERANCE = 2.5 / 255


@dataclass(frozen=True, eq=False)
class Picture:
    pixels: Tensor
    """(1 or 3, H, W); grey stored as RGB has one channel."""
    alpha: Tensor | None = None


@contextlib.contextmanager
def reading(source: Source) -> Iterator[None]:
    """Turn whatever a decoder raises into one line that names the file."""
    name = f"{os.fspath(source)}: " if isinstance(source, str | os.PathLike) else ""
    try:
        with no_warnings():
            yield
    except LineamentError as error:
        raise InputError(f"{name}{error}") from error
    except UnidentifiedImageError as error:
        raise InputError(f"{name}empty, or not a picture in a known format") from error
    except Image.DecompressionBombError as error:
        raise InputError(
            f"{name}larger than the limit of {MAX_PIXELS // 10**6} megapixels"
        ) from error
    except Exception as error:
        cause = getattr(error, "strerror", None) or f"damaged or unreadable ({error})"
        raise InputError(f"{name}{' '.join(cause.split())}") from error


def check_size(height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise InputError(f"{width}×{height} is past the limit of {MAX_PIXELS // 10**6} megapixels")
    if height * width == 0:
        raise InputError("the picture has no pixels")


def read_picture(source: Source) -> Picture:
    """Integers are scaled by their type's maximum; floats run from 0 to 1."""
    with reading(source):
        if isinstance(source, Tensor | np.ndarray):
            values = from_memory(source)
        elif isinstance(source, Image.Image):
            values = _from_image(source)
        else:
            with open_image(Path(source)) as image:
                values = _from_image(image, Path(source))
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
    return Picture(to_grey(pixels) if is_grey else pixels, alpha)


def read_face(path: Path) -> Tensor:
    """A face in FFHQ framing, as RGB."""
    face = to_rgb(read_picture(path).pixels)
    if face.shape[1] != face.shape[2]:
        raise InputError(f"{path}: an FFHQ-framed face is square")
    return face


def split_alpha(values: Tensor) -> tuple[Tensor, Tensor | None]:
    return (values[:-1], values[-1:]) if len(values) in (2, 4) else (values, None)


def from_memory(values: NDArray[np.generic] | Tensor) -> Tensor:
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
    check_size(*values.shape[:2])
    # NumPy's default integers say nothing of depth, so their values are taken as they stand.
    wide = values.dtype.kind in "ui" and values.dtype.itemsize > 2
    return from_array(values.astype(np.float32) if wide else values)


def open_image(path: Path) -> Image.Image:
    """Reads the header only."""
    image = Image.open(path, formats=_FORMATS)
    check_size(image.height, image.width)
    return image


def stored_values(image: Image.Image, path: Path | None = None) -> Tensor:
    """The file's own numbers at their full depth, turned upright."""
    if path is not None and _is_deep_colour(image):  # Pillow would cut these to 8 bits.
        deep = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
        if deep is None:
            raise InputError("damaged or cut short")
        values = from_array(deep[..., [2, 1, 0, 3][: deep.shape[2]]])
        return values if image.format == "TIFF" else _upright(values, image)
    image = ImageOps.exif_transpose(image)
    if image.mode in ("I", "I;16", "I;16B", "I;16L"):
        return from_array(np.asarray(image, np.float32) / 65535)
    if image.mode not in ("L", "F"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return from_array(np.asarray(image))


def _is_deep_colour(image: Image.Image) -> bool:
    return image.mode in ("RGB", "RGBA") and any(
        ";16" in str(tile.args) and image.format in ("PNG", "TIFF")
        for tile in getattr(image, "tile", ())
    )


def _upright(values: Tensor, image: Image.Image) -> Tensor:
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    flips = {2: (2,), 3: (1, 2), 4: (1,), 6: (2,), 7: (1, 2), 8: (1,)}.get(orientation, ())
    return (values.mT if orientation in (5, 6, 7, 8) else values).flip(flips)


def _from_image(image: Image.Image, path: Path | None = None) -> Tensor:
    check_size(image.height, image.width)
    profile = image.info.get("icc_profile")
    if profile and image.mode == "CMYK":
        return stored_values(_to_srgb(ImageOps.exif_transpose(image), profile))
    values = stored_values(image, path)
    if not profile or _is_srgb(profile):
        return values
    # Little CMS works in 8 bits here; applying only its correction keeps a deeper file's depth.
    pixels, _ = split_alpha(values)
    levels = to_bytes(pixels[:1] if profile[16:20] == b"GRAY" else pixels)
    coarse = Image.fromarray(levels[..., 0] if levels.shape[2] == 1 else levels)
    correction = from_array(np.asarray(_to_srgb(coarse, profile))) - from_array(levels)
    return torch.cat([pixels + correction, values[len(pixels) :]])


def _is_srgb(profile: bytes) -> bool:
    """Most cameras embed sRGB itself, under one of many names."""
    probe = np.indices((6, 6, 6), np.uint8).reshape(3, 6, 36).transpose(1, 2, 0) * np.uint8(51)
    converted = np.asarray(_to_srgb(Image.fromarray(probe), profile), int)
    return profile[16:20] == b"RGB " and bool(np.abs(converted - probe).max() <= 1)


def _to_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    try:
        target = ImageCms.createProfile("sRGB")
        return (
            ImageCms.profileToProfile(image, io.BytesIO(profile), target, outputMode="RGB") or image
        )
    except ImageCms.PyCMSError:  # Viewers, too, ignore a profile that is damaged or does not apply.
        return image.convert("RGB")

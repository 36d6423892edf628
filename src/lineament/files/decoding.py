"""Each picture file goes to the library that reads its format whole."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image, ImageOps

from lineament.files.deep import read_deep
from lineament.files.faults import MAX_PIXELS, check_size
from lineament.files.kinds import TIFF, first_bytes
from lineament.files.profiles import image_in_srgb
from lineament.files.stored import Stored

pillow_heif.register_heif_opener()

_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "PPM", "GIF", "HEIF", "AVIF", "JPEG2000")
"""Pillow's other readers include one that runs Ghostscript."""


def open_image(path: Path, most_pixels: int = MAX_PIXELS) -> Image.Image:
    """Reads the header only."""
    image = Image.open(path, formats=_FORMATS)
    check_size(image.height, image.width, most_pixels)
    return image


def decode(path: Path, most_pixels: int = MAX_PIXELS) -> Stored:
    if first_bytes(path).startswith(TIFF):
        from lineament.files.tiff import read_tiff  # Most photos need no tifffile.

        if stored := read_tiff(path, most_pixels):
            return stored
        from lineament.files.dng import develop

        return develop(path, most_pixels)
    with open_image(path, most_pixels) as image:
        # A JPEG's further pictures are previews, depth and gain maps.
        count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
        remarks = (f"only frame {image.tell() + 1} of {count} was read",) if count > 1 else ()
        return replace(read_deep(image, path) or from_image(image), remarks=remarks)


def from_image(image: Image.Image) -> Stored:
    profile = image.info.get("icc_profile")
    image = ImageOps.exif_transpose(image)
    if image.mode == "F":
        return Stored(np.atleast_3d(np.asarray(image)), 1, profile)
    if image.mode.startswith("I"):
        return Stored(np.atleast_3d(np.asarray(image)), 65535, profile)
    if profile and image.mode == "CMYK":
        image, profile = image_in_srgb(image, profile), None
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    mode += "A" if image.has_transparency_data else ""
    samples = np.asarray(image if image.mode == mode else image.convert(mode))
    return Stored(np.atleast_3d(samples), 255, profile)

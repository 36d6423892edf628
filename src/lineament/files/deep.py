"""The formats whose samples Pillow would cut to 8 bits, or rescale."""

import re
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image

from lineament.errors import InputError
from lineament.files.hdr import HLG, PQ, tone_map
from lineament.files.kinds import first_bytes
from lineament.files.profiles import from_inks
from lineament.files.stored import Samples, Stored, upright

_NETPBM = re.compile(rb"P([2356])" + rb"(?:\s|#[^\r\n]*[\r\n])+(\d+)" * 3 + rb"\s")


def read_deep(image: Image.Image, path: Path) -> Stored | None:
    """None where Pillow, which has read the header into `image`, loses nothing."""
    match image.format:
        case "PNG":
            return _png(image, path)
        case "PPM":
            return _netpbm(path)
        case "JPEG2000":
            return _jpeg2000(image, path)
        case "HEIF":
            return _heif(image, path)
        case "AVIF":
            return _avif(image, path)
    return None


def _as_tagged(samples: Samples, white: int, image: Image.Image) -> Stored:
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    return Stored(upright(samples, orientation), white, image.info.get("icc_profile"))


def _png(image: Image.Image, path: Path) -> Stored | None:
    if first_bytes(path)[24] != 16:
        return None
    import imagecodecs

    return _as_tagged(imagecodecs.png_decode(path.read_bytes()), 65535, image)


def _netpbm(path: Path) -> Stored | None:
    """Every library here rescales some PGM and PPM files; they are a header and bare numbers."""
    content = path.read_bytes()
    header = _NETPBM.match(content)
    if not header:
        return None
    kind, width, height, white = map(int, header.groups())
    shape = height, width, 1 if kind in (2, 5) else 3
    count, dtype = height * width * shape[2], np.dtype(">u2" if white > 255 else "u1")
    body = content[header.end() :]
    if kind in (2, 3):
        words = re.sub(rb"#[^\r\n]*", b"", body).split()[:count]
        samples = np.array([int(word) for word in words if word.isdigit() and len(word) < 10])
    else:
        samples = np.frombuffer(body, dtype, min(count, len(body) // dtype.itemsize))
    if len(samples) < count:
        raise InputError("damaged or cut short")
    if samples.max() > white:
        raise InputError(f"holds values past {white}, which its header gives as the largest")
    return Stored(samples.astype(dtype.newbyteorder("=")).reshape(shape), white)


def _jpeg2000(image: Image.Image, path: Path) -> Stored | None:
    content = path.read_bytes()
    first_band = re.search(rb"\xff\x4f\xff\x51.{38}(.)", content, re.DOTALL)  # In the SIZ segment.
    signed, bits = divmod(first_band[1][0] + 1, 128) if first_band else (0, 8)
    if bits <= 8:
        return None
    import imagecodecs

    samples = np.atleast_3d(imagecodecs.jpeg2k_decode(content, planar=False))
    if signed:
        samples = (samples.astype(np.int64) + 2 ** (bits - 1)).astype(f"u{samples.itemsize}")
    if image.mode == "CMYK":
        return Stored(from_inks(samples / np.float32(2**bits - 1), None), 1)
    return Stored(samples, 2**bits - 1)  # The decoder has applied any profile.


def _heif(image: Image.Image, path: Path) -> Stored | None:
    bits = image.info.get("bit_depth", 8)
    if bits <= 8:
        return None
    file = pillow_heif.open_heif(path, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    samples, white = np.atleast_3d(np.asarray(file)), 2**bits - 1  # libheif turns it upright.
    coding = image.info.get("nclx_profile") or {}
    if coding.get("transfer_characteristics") in (PQ, HLG) and samples.shape[2] >= 3:
        colour = tone_map(
            samples[..., :3], white, coding["transfer_characteristics"], coding["color_primaries"]
        )
        return Stored(np.dstack([colour, samples[..., 3:] / np.float32(white)]), 1)
    return Stored(samples, white, image.info.get("icc_profile"))


def _avif(image: Image.Image, path: Path) -> Stored | None:
    content = path.read_bytes()
    configuration = re.search(rb"av1C\x81.(.)", content, re.DOTALL)
    flags = configuration[1][0] if configuration else 0
    if not flags & 0x40:  # high_bitdepth; the next bit is twelve_bit.
        return None
    import imagecodecs

    samples = imagecodecs.avif_decode(content, index=0)
    if samples.dtype == np.uint8:  # The deep picture was a gain map.
        return None
    return _as_tagged(samples, 4095 if flags & 0x20 else 1023, image)

"""DNG through LibRaw: developed as a photo, or as the sensor's counts."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rawpy
from tifffile import TiffFile

from lineament.errors import InputError
from lineament.files.faults import check_size
from lineament.files.stored import Samples, Stored
from lineament.files.tiff import check_whole, full_pages

_MOST_STOPS = 8


@dataclass(frozen=True, eq=False)
class SensorCounts:
    counts: Samples
    black_level: float
    white_level: float
    bayer: str | None
    balance: tuple[float, float, float] | None


@contextlib.contextmanager
def _open(path: Path, most_pixels: int) -> Iterator[rawpy.RawPy]:
    with TiffFile(path) as tiff:  # rawpy decodes before it tells the size.
        for page in full_pages(tiff):
            check_size(page.imagelength, page.imagewidth, most_pixels)
            check_whole(page)
    with path.open("rb") as stream, rawpy.imread(stream) as raw:
        yield raw


def develop(path: Path, most_pixels: int) -> Stored:
    """Upright sRGB, with the white balance and exposure that the camera recorded."""
    with _open(path, most_pixels) as raw:
        rgb = raw.postprocess(
            use_camera_wb=True,
            no_auto_bright=True,
            adjust_maximum_thr=0,
            bright=2 ** _baseline_exposure(path),
            gamma=(2.4, 12.92),
            output_bps=16,
        )
    return Stored(np.atleast_3d(rgb), 65535)


def _baseline_exposure(path: Path) -> float:
    """Phones expose for the highlights, and record by how many stops to brighten."""
    with TiffFile(path) as tiff:
        match tiff.pages.first.tags.valueof("BaselineExposure"):
            case (int(above), int(below)) if abs(above) < _MOST_STOPS * abs(below):
                return above / below
    return 0


def sensor_counts(path: Path, most_pixels: int) -> SensorCounts:
    with _open(path, most_pixels) as raw:
        counts, bayer = raw.raw_image_visible.copy(), None
        if counts.ndim == 3:
            counts = counts[..., : raw.num_colors]
        elif raw.num_colors > 1:
            if raw.raw_pattern is None or raw.raw_pattern.shape != (2, 2):
                raise InputError("only Bayer colour filters are supported")
            bayer = "".join(
                chr(raw.color_desc[colour]) for colour in raw.raw_colors_visible[:2, :2].flat
            )
        red, green, blue, _ = raw.camera_whitebalance
        balance = (red / green, 1.0, blue / green) if min(red, green, blue) > 0 else None
        black = float(np.mean(raw.black_level_per_channel))
        return SensorCounts(counts, black, raw.white_level, bayer, balance)

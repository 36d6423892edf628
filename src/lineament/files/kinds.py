"""The names and first bytes of each kind of file."""

from pathlib import Path


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


PICTURES = _suffixes(
    "jpg jpeg jpe jfif png tif tiff webp bmp pbm pgm ppm pnm gif heic heif hif avif jp2 j2k dng"
)
VIDEOS = _suffixes(
    "mp4 m4v mov mkv webm avi mpg mpeg vob ts mts m2ts flv wmv asf ogv 3gp mxf dav dv y4m "
    "h264 264 h265 265 hevc mjpeg mjpg"
)
"""A file with one of these names that cannot be read is a failure, and not another kind of file."""
CAPTURES = PICTURES | _suffixes("npy npz mat")

JPEG, NPY, ZIP, MAT = b"\xff\xd8\xff", b"\x93NUMPY", b"PK\x03\x04", b"MATLAB"
TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(1024)

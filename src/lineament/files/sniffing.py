"""Whether a file is a video."""

import contextlib
import mmap
import re
from pathlib import Path

from PIL import Image

from lineament.errors import InputError
from lineament.files.faults import reading
from lineament.files.kinds import JPEG, MAT, NPY, TIFF, VIDEOS, ZIP, first_bytes

_STILL = re.compile(
    rb"\x89PNG|BM.{4}\0{4}|P[1-6f]\s|RIFF.{4}WEBP|.{4}jP  |\xff\x4f\xff\x51"
    rb"|.{4}ftyp(?:hei[cxms]|hev[cxms]|mif[12]|msf1|avi[fs]|crx )",
    re.DOTALL,
)
_TEXT = re.compile(rb"(?!YUV4MPEG2)[^\0-\x08\x0e-\x1a]*")
_FRAME_GAP = 4096
"""Recorders pad their JPEG frames, or put a few lines of text between them."""


def is_video(path: Path) -> bool:
    """By content. Where that says nothing, as in a damaged or missing file, by name."""
    with contextlib.suppress(InputError), reading(path):
        start = first_bytes(path) if path.is_file() else b""
        if start.startswith(JPEG):
            return _is_motion_jpeg(path)
        if start.startswith(b"GIF8"):
            with Image.open(path, formats=("GIF",)) as image:
                return getattr(image, "is_animated", False)
        if start.startswith((*TIFF, NPY, ZIP, MAT, b"%PDF")) or _STILL.match(start):
            return False
        if path.suffix.lower() not in VIDEOS and not _TEXT.fullmatch(start):
            from lineament.files.containers import open_video  # FFmpeg is slow to load.

            with open_video(path) as (_, stream):
                return bool(stream.codec_context.width)
    return path.suffix.lower() in VIDEOS


def _is_motion_jpeg(path: Path) -> bool:
    """Whether JPEGs of one size follow each other.

    A photo can have a twin behind it (a stereo pair, or the portrait before its blur), which its
    metadata then describes. So with metadata it takes three frames, and with an MPO index, never.
    """
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        first, place = _jpeg_segments(content, 0)
        if not _jpeg_size(first) or any(part.startswith(b"MPF\0") for _, part in first):
            return False
        for _ in range(2 if any(marker == 0xE1 for marker, _ in first) else 1):
            end = content.find(b"\xff\xd9", place)
            start = content.find(JPEG, end, end + _FRAME_GAP) if end > 0 else -1
            if start < 0:
                return False
            segments, place = _jpeg_segments(content, start)
            if _jpeg_size(segments) != _jpeg_size(first):
                return False
    return True


def _jpeg_segments(content: mmap.mmap, start: int) -> tuple[list[tuple[int, bytes]], int]:
    """Each marker before the scan, with its first bytes; and where the scan starts."""
    segments, place = [], start + 2
    while len(head := content[place : place + 9]) == 9 and head[0] == 0xFF and head[1] != 0xDA:
        segments.append((head[1], head[4:]))
        place += 2 + int.from_bytes(head[2:4])
    return segments, place


def _jpeg_size(segments: list[tuple[int, bytes]]) -> bytes:
    return next((part[1:] for marker, part in segments if 0xC0 <= marker <= 0xC3), b"")

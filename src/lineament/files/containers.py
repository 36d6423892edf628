"""Opening a video file with FFmpeg, which may read that file and nothing else."""

import contextlib
import io
import re
from collections.abc import Iterator
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from lineament.errors import InputError
from lineament.files.faults import check_size, reading
from lineament.files.kinds import JPEG, VIDEOS, first_bytes

_CONTAINERS = (
    "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,gif,mxf,dv,rm,nut,ivf,wtv,yuv4mpegpipe,"
    "dhav,ifv,mxg,mjpeg,h264,hevc,vvc,mpegvideo,m4v,vc1,obu"
)
"""FFmpeg's other readers include playlists, which would open further files and addresses."""
_JPEGS = re.compile(rb"(\s*--.*)?" + JPEG, re.DOTALL)
"""Bare, which FFmpeg would take for one picture, or as a web camera's multipart stream."""
_STATED_BYTES = re.compile(
    rb"RIFF(.{4})AVI |\x30\x26\xb2\x75.*?\xa1\xdc\xab\x8c\x47\xa9\xcf\x11.{32}(.{8})", re.DOTALL
)
"""AVI's RIFF chunk, or the File Properties object in ASF's header."""
_NOT_KNOWN = 0xFFFFFFFF


@contextlib.contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    with contextlib.ExitStack() as stack:
        with reading(path):
            kind = "mjpeg" if _JPEGS.match(first_bytes(path)) else None
            file = stack.enter_context(io.FileIO(path))
            if path.suffix.lower() not in VIDEOS:
                file.name = "video"  # FFmpeg would believe a misleading extension.
            container = av.open(file, "r", kind, options={"format_whitelist": _CONTAINERS})
            stack.enter_context(container)
            films = [
                s for s in container.streams.video if not s.disposition & Disposition.attached_pic
            ]
            if not films:
                raise InputError("holds no video")
            stream = next((s for s in films if s.codec_context), None)
            if stream is None:
                raise InputError("FFmpeg has no decoder for its video")
            check_size(stream.codec_context.height or 1, stream.codec_context.width or 1)
        yield container, stream


def lacks_its_end(path: Path) -> bool:
    """Whether an AVI or ASF file is shorter than it says. FFmpeg then shortens its duration too."""
    stated = _STATED_BYTES.match(first_bytes(path))
    size = int.from_bytes(stated[1] or stated[2], "little") if stated else 0
    return size != _NOT_KNOWN and size > path.stat().st_size


def clock_origin(container: InputContainer) -> float:
    """The time that counts as 0. Dahua's recorders stamp frames with the seconds since 1970."""
    return (container.start_time or 0) / av.time_base if container.format.name == "dhav" else 0

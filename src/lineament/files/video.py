"""Video through PyAV, one frame at a time: upright sRGB, with square pixels, and progressive."""

import contextlib
import math
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import av.filter
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from lineament.errors import InputError
from lineament.files.atomic import replacing
from lineament.files.containers import clock_origin, lacks_its_end, open_video
from lineament.files.faults import check_size, reading
from lineament.files.hdr import HLG, PQ, tone_map
from lineament.files.sound import Sound, plan_sound
from lineament.files.stored import upright

_MISSING_SECONDS = 0.5
_ROUNDING = 6e-4
"""Records give times to a thousandth of a second."""
_STATE_THEIR_LENGTH = ("mov", "matroska", "avi", "asf", "flv", "mxf")
"""The length of other files is FFmpeg's estimate."""
_DECODING_TIMES_ONLY = ("avi", "asf")


@dataclass(frozen=True, eq=False)
class VideoFrame:
    index: int
    time: float
    """Seconds, on the file's own clock."""
    array: NDArray[np.uint8]
    duration: float = 0.0

    def shows(self, time: float) -> bool:
        """Whether it is still up at this time, or comes later."""
        return self.time + self.duration > time + _ROUNDING


class Video:
    """Each pass decodes the file again, so that memory does not grow with its length."""

    def __init__(self, path: Path, start: float | None = None, end: float | None = None) -> None:
        """Only the frames from `start` to `end` seconds are given; they keep their numbers."""
        self.path, self.start, self.end = path, start or 0.0, math.inf if end is None else end
        self.fault: str | None = None
        """After a pass: why it ended early, if it did."""

    def __iter__(self) -> Iterator[VideoFrame]:
        with open_video(self.path) as (container, stream):
            origin, usual_pace = clock_origin(container), float(1 / _rate(stream))
            size, index, time, pace = None, -1, -usual_pace, usual_pace
            for index, frame in enumerate(_progressive(self._decode(container, stream))):
                stated = None if frame.time is None else frame.time - origin
                time = time + pace if stated is None or stated <= time else stated
                pace = float(frame.duration * (frame.time_base or 0)) or usual_pace
                if time > self.end + _ROUNDING:
                    break
                if self.start and time < self.start - _ROUNDING:
                    continue
                with reading(self.path):
                    if size is None:
                        size = round(frame.width * (stream.sample_aspect_ratio or 1)), frame.height
                        check_size(*size[::-1])
                        orientation = _orientation(frame)
                    array = np.ascontiguousarray(upright(_srgb(frame, *size), orientation))
                yield VideoFrame(index, time, array, pace)
            if index < 0:
                raise InputError(f"{self.path}: no frame of the video can be read")
            if size is None:
                beyond = f"; the last is at {time:.2f} s" * (time < self.start)
                raise InputError(f"{self.path}: no frame lies in that range of time{beyond}")

    def sound_remarks(self) -> list[str]:
        """Which sound `write_video` will leave out, and why."""
        plan = plan_sound(self.path)
        is_only = len(plan.copied + plan.converted + plan.left_out) == 1
        return [
            f"{'its sound' if is_only else f'sound track {number + 1}'} cannot be decoded, "
            "and is left out of the restored video"
            for number in plan.left_out
        ]

    def _decode(self, container: InputContainer, video: av.VideoStream) -> Iterator[av.VideoFrame]:
        kind, count, damaged = container.format.name.split(",")[0], 0, False
        length, due = _Length(), list[int]()
        try:
            for packet in container.demux():
                length.add(packet)
                if packet.stream is not video:
                    continue
                if kind in _DECODING_TIMES_ONLY and packet.dts is not None:
                    packet.pts = packet.dts  # In place of FFmpeg's guess.
                    due.append(packet.dts)
                try:
                    frames = video.decode(packet)
                except av.FFmpegError:
                    damaged, frames = True, []
                # B-frames come out in another order than they went in, and take the times in turn.
                # Times beyond those of the frames that the decoder holds back gave no frame.
                depth = video.codec_context.reorder_depth
                del due[: max(len(due) - len(frames) - depth, 0)]
                for frame in frames:
                    frame.pts = due.pop(0) if due and depth else frame.pts
                count += len(frames)
                yield from frames
        except av.FFmpegError:
            damaged = True
        stated = (container.duration or 0) / av.time_base if kind in _STATE_THEIR_LENGTH else 0
        if damaged or lacks_its_end(self.path) or length.seconds < stated - _MISSING_SECONDS:
            self.fault = f"{self.path}: damaged or cut short; {count} frames could be read"


class _Length:
    """Where the packets end. One that states no duration lasts as long as the longest before it."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._streams: dict[int, tuple[int, int]] = {}

    def add(self, packet: "av.Packet[Any]") -> None:
        start = packet.dts if packet.pts is None else packet.pts
        if start is None or not packet.time_base:
            return
        latest, longest = self._streams.get(packet.stream_index, (start, 0))
        longest = max(longest, start - latest)
        self._streams[packet.stream_index] = max(latest, start), longest
        end = start + (packet.duration or longest)
        self.seconds = max(self.seconds, float(end * packet.time_base))


def _rate(stream: av.VideoStream) -> Fraction:
    rate = stream.average_rate or stream.guessed_rate or 25
    return Fraction(rate.numerator, rate.denominator)


def _orientation(frame: av.VideoFrame) -> int:
    """The EXIF orientation nearest to the display matrix, which sends x, y to ax + cy, bx + dy."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix)) if matrix else (1, 0, 0, 0, 1)
    if abs(a) >= abs(b):
        return ((1, 2), (4, 3))[d < 0][a < 0]
    return ((5, 6), (8, 7))[b < 0][c < 0]


def _srgb(frame: av.VideoFrame, width: int, height: int) -> NDArray[np.uint8]:
    if frame.color_trc not in (PQ, HLG):
        rgb = frame.reformat(width, height, "rgb24", interpolation="BICUBIC")
        return rgb.to_ndarray().astype(np.uint8, copy=False)
    signal = frame.reformat(width, height, "rgb48le", interpolation="BICUBIC").to_ndarray()
    srgb = tone_map(signal, 65535, frame.color_trc, frame.color_primaries)
    return (srgb * 255 + 0.5).astype(np.uint8)


def _progressive(frames: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    """From the first interlaced frame on, everything goes through a deinterlacer."""
    graph = None
    for frame in frames:
        if graph is None and not frame.interlaced_frame:
            yield frame
            continue
        if graph is None:
            graph = av.filter.Graph()
            source = graph.add_buffer(
                width=frame.width,
                height=frame.height,
                format=frame.format,
                time_base=frame.time_base,
            )
            graph.link_nodes(
                source, graph.add("bwdif", "mode=send_frame"), graph.add("buffersink")
            ).configure()
        graph.vpush(frame)
        yield from _drain(graph)
    if graph is not None:
        graph.vpush(None)
        yield from _drain(graph)


def _drain(graph: av.filter.Graph) -> Iterator[av.VideoFrame]:
    with contextlib.suppress(av.BlockingIOError, av.EOFError):
        while True:
            yield graph.vpull()


def write_video(target: Path, frames: Iterable[VideoFrame], like: Video, comment: str) -> None:
    """H.264 in Matroska, with all the sound that can be decoded; each frame keeps its time."""
    clock = Fraction(1, 1000)
    with (
        replacing(target) as partial,
        partial.open("wb") as file,
        av.open(file, "w", "matroska") as output,
        open_video(like.path) as (source, original),
    ):
        output.metadata["comment"] = comment
        video = output.add_stream("libx264", _rate(original), {"crf": "16", "preset": "veryfast"})
        assert isinstance(video, av.VideoStream)
        codec = video.codec_context
        codec.time_base = clock
        sound = Sound(like.path, source, output, like.start or -math.inf)
        for number, frame in enumerate(frames):
            if number == 0:
                codec.height, codec.width = frame.array.shape[:2]
                codec.pix_fmt = "yuv444p" if codec.height % 2 or codec.width % 2 else "yuv420p"
                codec.colorspace, codec.color_range = 6, 1  # BT.601
            picture = av.VideoFrame.from_ndarray(frame.array, "rgb24")
            picture.pts, picture.time_base = round(frame.time / clock), clock
            output.mux(video.encode(picture))
            sound.write(until=frame.time)
        output.mux(video.encode())
        sound.write(until=like.end)


def read_comment(path: Path) -> str:
    """A video's comment; empty if it has none or is no video."""
    with contextlib.suppress(InputError), open_video(path) as (container, _):
        return container.metadata.get("COMMENT", "")
    return ""

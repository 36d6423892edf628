"""Video through PyAV, one frame at a time: upright, with square pixels, and progressive."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import av.filter
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from lineament.errors import InputError
from lineament.files.atomic import replacing
from lineament.files.pictures import check_size, reading

_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,gif,h264,hevc,yuv4mpegpipe"
"""FFmpeg's other readers include playlists, which would open further files and addresses."""
_MISSING_SECONDS = 0.5


@dataclass(frozen=True, eq=False)
class VideoFrame:
    index: int
    time: float
    """Seconds, on the file's own clock."""
    array: NDArray[np.uint8]


@contextlib.contextmanager
def _open(path: Path) -> Iterator[InputContainer]:
    with path.open("rb") as stream:
        with reading(path):
            container = av.open(stream, "r", options={"format_whitelist": _CONTAINERS})
        with container:
            if not container.streams.video:
                raise InputError(f"{path}: holds no video")
            yield container


class Video:
    """Each pass decodes the file again, so that memory does not grow with its length."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.fault: str | None = None
        """After a pass: why it ended early, if it did."""

    def __iter__(self) -> Iterator[VideoFrame]:
        with reading(self.path):
            self.path.open("rb").close()
        with _open(self.path) as container:
            stream = container.streams.video[0]
            pace = float(1 / (stream.average_rate or stream.guessed_rate or 25))
            size, index, time = None, -1, -pace
            for index, frame in enumerate(_progressive(self._decode(container))):
                if size is None:
                    size = round(frame.width * (stream.sample_aspect_ratio or 1)), frame.height
                    turns = round(frame.rotation / 90)
                    with reading(self.path):
                        check_size(*size)
                time = time + pace if frame.time is None or frame.time <= time else frame.time
                rgb = frame.reformat(*size, "rgb24", interpolation="BICUBIC")
                array = rgb.to_ndarray().astype(np.uint8, copy=False)
                yield VideoFrame(index, time, np.ascontiguousarray(np.rot90(array, turns)))
            if index < 0:
                raise InputError(f"{self.path}: no frame of the video can be read")

    def _decode(self, container: InputContainer) -> Iterator[av.VideoFrame]:
        frames, end, damaged = 0, 0.0, False
        video = container.streams.video[0]
        try:
            for packet in container.demux():
                if packet.pts is not None and packet.time_base:
                    end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
                try:
                    decoded = video.decode(packet) if packet.stream is video else []
                except av.FFmpegError:
                    damaged, decoded = True, []
                frames += len(decoded)
                yield from decoded
        except av.FFmpegError:
            damaged = True
        if damaged or end < (container.duration or 0) / av.time_base - _MISSING_SECONDS:
            self.fault = f"{self.path}: damaged or cut short; {frames} frames could be read"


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


def write_video(target: Path, frames: Iterable[VideoFrame], sound_from: Path, comment: str) -> None:
    """H.264 in Matroska, which takes any sound as it is; each frame keeps its time."""
    clock = Fraction(1, 1000)
    with (
        replacing(target) as partial,
        partial.open("wb") as file,
        av.open(file, "w", "matroska") as output,
        _open(sound_from) as source,
    ):
        output.metadata["comment"] = comment
        rate = source.streams.video[0].average_rate or 25
        video = output.add_stream("libx264", rate, {"crf": "16", "preset": "veryfast"})
        assert isinstance(video, av.VideoStream)
        video.codec_context.time_base = clock
        copies = {s.index: output.add_stream_from_template(s) for s in source.streams.audio}
        sound = _packets(source)
        waiting = next(sound, None)

        def copy_sound(until: float) -> None:
            nonlocal waiting
            while waiting is not None and (waiting.dts or 0) * (waiting.time_base or 0) <= until:
                waiting.stream = copies[waiting.stream.index]
                output.mux(waiting)
                waiting = next(sound, None)

        for frame in frames:
            if frame.index == 0:
                video.height, video.width = frame.array.shape[:2]
                video.pix_fmt = "yuv444p" if video.height % 2 or video.width % 2 else "yuv420p"
                video.codec_context.colorspace, video.codec_context.color_range = 6, 1  # BT.601
            picture = av.VideoFrame.from_ndarray(frame.array, "rgb24")
            picture.pts, picture.time_base = round(frame.time / clock), clock
            output.mux(video.encode(picture))
            copy_sound(frame.time)
        output.mux(video.encode())
        copy_sound(float("inf"))


def _packets(source: InputContainer) -> "Iterator[av.Packet[av.AudioStream]]":
    with contextlib.suppress(av.FFmpegError):  # Sound that is cut short ends there.
        packets = source.demux(source.streams.audio) if source.streams.audio else ()
        yield from (packet for packet in packets if packet.size)


def read_comment(path: Path) -> str:
    """A video's comment; empty if it has none or is no video."""
    with contextlib.suppress(InputError, OSError), _open(path) as container:
        return container.metadata.get("COMMENT", "")
    return ""

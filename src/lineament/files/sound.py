"""A video's sound on its way into Matroska: copied where that can be done, else converted."""

import contextlib
import io
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer, OutputContainer

from lineament.files.containers import clock_origin, open_video

type _Packet = av.Packet[Any]
_TRIAL_PACKETS = 50
_REFUSALS = (ValueError, av.error.PatchWelcomeError)
"""What PyAV raises for sound that it cannot use. A full disk is none of these."""


@dataclass(frozen=True)
class SoundPlan:
    """The numbers of the file's sound tracks, from 0, by what becomes of them."""

    copied: list[int]
    converted: list[int]
    left_out: list[int]


def plan_sound(path: Path) -> SoundPlan:
    """Tries the start of each track."""
    plan = SoundPlan([], [], [])
    with open_video(path) as (container, _):
        count = len(container.streams.audio)
    for number in range(count):
        with open_video(path) as (container, _):
            stream = container.streams.audio[number]
            start = list(itertools.islice(_packets(container, [stream]), _TRIAL_PACKETS))
            if not (stream.codec_context and any(_decode(packet) for packet in start)):
                plan.left_out.append(number)
            else:
                (plan.copied if _matroska_takes(stream, start) else plan.converted).append(number)
    return plan


def _matroska_takes(stream: av.AudioStream, start: list[_Packet]) -> bool:
    with (
        contextlib.suppress(av.FFmpegError, *_REFUSALS),
        av.open(io.BytesIO(), "w", "matroska") as trial,
    ):
        track = _Copied(stream, trial, 0)
        for packet in start:
            trial.mux(track.prepare(packet))
        trial.close()
        return True
    return False


class Sound:
    """Adds a file's sound to `output`, in step with the frames."""

    def __init__(
        self, path: Path, source: InputContainer, output: OutputContainer, start: float
    ) -> None:
        plan, origin = plan_sound(path), clock_origin(source)
        self._output, self._origin, self._start = output, origin, start
        self._tracks = {
            stream.index: (_Copied if n in plan.copied else _Converted)(stream, output, origin)
            for n, stream in enumerate(source.streams.audio)
            if n not in plan.left_out
        }
        self._packets = _packets(
            source, [s for s in source.streams.audio if s.index in self._tracks]
        )
        self._waiting = next(self._packets, None)

    def write(self, until: float) -> None:
        while (packet := self._waiting) is not None:
            if (time := (packet.dts or 0) * (packet.time_base or 0) - self._origin) > until:
                return
            if time >= self._start:
                with contextlib.suppress(*_REFUSALS):  # A damaged packet leaves a gap.
                    self._output.mux(self._tracks[packet.stream_index].prepare(packet))
            self._waiting = next(self._packets, None)


class _Clock:
    """Matroska refuses sound that has no time or goes back in it; such sound follows on."""

    def __init__(self, origin: float) -> None:
        self._shift, self._last, self._end = -origin, -float("inf"), 0.0

    def stamp(self, packet: _Packet, time: float | None, seconds: float, tick: float) -> None:
        if time is not None and time + self._shift < self._last:
            self._shift = self._end - time
        self._last = self._end if time is None else time + self._shift
        self._end = self._last + seconds
        packet.pts = packet.dts = round(self._last / tick)


class _Copied:
    def __init__(self, stream: av.AudioStream, output: OutputContainer, origin: float) -> None:
        self._stream, self._clock = output.add_stream_from_template(stream), _Clock(origin)

    def prepare(self, packet: _Packet) -> list[_Packet]:
        if not packet.size:
            return []
        tick = float(packet.time_base or 1)
        time = None if packet.pts is None else packet.pts * tick
        self._clock.stamp(packet, time, (packet.duration or 0) * tick, tick)
        packet.stream = self._stream
        return [packet]


class _Converted:
    """To 16-bit PCM, which takes any rate and any channels, and adds no delay."""

    def __init__(self, stream: av.AudioStream, output: OutputContainer, origin: float) -> None:
        codec = stream.codec_context
        self._rate, self._layout = codec.rate or 48000, codec.layout if codec.channels else "mono"
        self._stream = output.add_stream("pcm_s16le", self._rate, layout=self._layout)
        self._clock = _Clock(origin)
        self._resamplers: dict[tuple[str, str, int], av.AudioResampler] = {}

    def prepare(self, packet: _Packet) -> list[_Packet]:
        converted, tick = [], Fraction(1, self._rate)
        for frame in _decode(packet):
            kind = frame.format.name, frame.layout.name, frame.rate  # Broadcasts change these.
            if kind not in self._resamplers:
                self._resamplers[kind] = av.AudioResampler("s16", self._layout, self._rate)
            for part in self._resamplers[kind].resample(frame):
                plain: _Packet = av.Packet(part.to_ndarray().tobytes())
                plain.stream, plain.time_base, plain.duration = self._stream, tick, part.samples
                plain.is_keyframe = True
                self._clock.stamp(plain, part.time, part.samples / self._rate, float(tick))
                converted.append(plain)
        return converted


def _packets(source: InputContainer, streams: list[av.AudioStream]) -> Iterator[_Packet]:
    """Each stream's last packet is empty, and flushes its decoder."""
    with contextlib.suppress(av.FFmpegError):  # Sound that is cut short ends there.
        yield from source.demux(tuple(streams)) if streams else ()


def _decode(packet: "av.Packet[av.AudioStream]") -> list[av.AudioFrame]:
    with contextlib.suppress(av.FFmpegError):
        return packet.decode()
    return []

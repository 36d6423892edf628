"""What cameras, recorders and players do to a picture. Each step takes and gives (C, H, W)."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from lineament.errors import SettingsError
from lineament.pixels import (
    Size,
    blur,
    from_array,
    relight,
    size_of,
    to_bytes,
    to_grey,
    to_rgb,
    warp,
)

type Step = Callable[[Tensor], Tensor]
Filter = Literal["nearest", "box", "bilinear", "bicubic", "lanczos"]


@dataclass(frozen=True)
class Jpeg:
    """A round trip through libjpeg, at a quality from 1 to 100."""

    quality: int

    def __post_init__(self) -> None:
        if not 1 <= self.quality <= 100:
            raise SettingsError(f"JPEG quality must be from 1 to 100, not {self.quality}")

    def __call__(self, picture: Tensor) -> Tensor:
        stream = io.BytesIO()
        _to_image(picture).save(stream, "JPEG", quality=self.quality)
        return from_array(np.asarray(Image.open(stream)))


@dataclass(frozen=True)
class Sharpen:
    """An unsharp mask: x + amount · (x − Gaussian blur of x)."""

    amount: float
    sigma: float = 1.0

    def __call__(self, picture: Tensor) -> Tensor:
        return picture + self.amount * (picture - blur(picture, self.sigma))


@dataclass(frozen=True)
class Resize:
    """By one of Pillow's filters, in 8 bits."""

    size: Size
    filter: Filter = "bicubic"

    def __call__(self, picture: Tensor) -> Tensor:
        resized = _to_image(picture).resize(self.size[::-1], Image.Resampling[self.filter.upper()])
        return from_array(np.asarray(resized))


@dataclass(frozen=True)
class Relight:
    """The light of an sRGB picture, times a gain."""

    gain: float

    def __call__(self, picture: Tensor) -> Tensor:
        return relight(picture, self.gain)


@dataclass(frozen=True)
class OneField:
    """Deinterlacing that keeps the even rows, and interpolates the odd ones."""

    def __call__(self, picture: Tensor) -> Tensor:
        return warp(picture[:, ::2], np.array([[1, 0, 0], [0, 0.5, 0]]), size_of(picture))


@dataclass(frozen=True)
class VideoCodec:
    """A round trip of (T, C, H, W) frames through x264 or x265, in 4:2:0."""

    crf: int = 23
    name: Literal["h264", "hevc"] = "h264"
    preset: str = "medium"
    rate: int = 25
    """Frames a second. At one CRF, fewer of them each get more bits."""

    def __call__(self, frames: Tensor) -> Tensor:
        import av  # FFmpeg is slow to load.

        height, width = size_of(frames)
        # Colour needs even sides, and x265 corrupts memory on frames smaller than its blocks.
        block = 2 if self.name == "h264" else 64
        padded = F.pad(frames, (0, -width % block, 0, -height % block), "replicate")
        encoder = av.VideoCodecContext.create(
            {"h264": "libx264", "hevc": "libx265"}[self.name], "w"
        )
        decoder = av.VideoCodecContext.create(self.name, "r")
        assert isinstance(encoder, av.VideoCodecContext)
        assert isinstance(decoder, av.VideoCodecContext)
        encoder.height, encoder.width = size_of(padded)
        encoder.pix_fmt, encoder.time_base, encoder.framerate = (
            "yuv420p",
            Fraction(1, self.rate),
            self.rate,
        )
        encoder.thread_count = decoder.thread_count = 1
        quiet = {"x265-params": "log-level=none:pools=none:frame-threads=1"}
        encoder.options = {"crf": str(self.crf), "preset": self.preset}
        encoder.options |= quiet if self.name == "hevc" else {}
        packets = []
        for number, frame in enumerate(padded):
            picture = av.VideoFrame.from_ndarray(to_bytes(to_rgb(frame)), "rgb24")
            picture = picture.reformat(format="yuv420p", interpolation="BICUBIC")  # As ffmpeg does.
            picture.pts = number
            packets += encoder.encode(picture)
        packets += encoder.encode(None)
        decoded = [frame for packet in [*packets, None] for frame in decoder.decode(packet)]
        pictures = torch.stack([from_array(frame.to_ndarray(format="rgb24")) for frame in decoded])
        return (to_grey(pictures) if frames.shape[1] == 1 else pictures)[..., :height, :width]


def _to_image(picture: Tensor) -> Image.Image:
    levels = to_bytes(picture)
    return Image.fromarray(levels[..., 0] if len(picture) == 1 else levels)

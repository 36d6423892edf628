"""Operators, noise and encodings, on plain tensors. See docs/library.md."""

from lineament.physics.convolution import Convolve
from lineament.physics.encoding import Jpeg, OneField, Relight, Resize, Sharpen, VideoCodec
from lineament.physics.noise import Sensor
from lineament.physics.operator import Compose, Operator, Shade
from lineament.physics.resampling import Decimate, Separable, Warp
from lineament.physics.smears import Defocus, Kernel, Motion

__all__ = [
    "Compose",
    "Convolve",
    "Decimate",
    "Defocus",
    "Jpeg",
    "Kernel",
    "Motion",
    "OneField",
    "Operator",
    "Relight",
    "Resize",
    "Sensor",
    "Separable",
    "Shade",
    "Sharpen",
    "VideoCodec",
    "Warp",
]

"""What a shaken or unfocused lens makes of a point. Lengths are in the picture's pixels."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from lineament.errors import SettingsError
from lineament.physics.convolution import rescale
from lineament.pixels import size_of

_LONGEST = 1000


@dataclass(frozen=True)
class Motion:
    """An even smear along a line, or along an arc.

    Attributes:
        length: Of the path.
        angle: Degrees anticlockwise from the horizontal.
        bend: Degrees by which the path turns from its start to its end.
    """

    length: float
    angle: float = 0.0
    bend: float = 0.0

    def __post_init__(self) -> None:
        if not (0 <= self.length <= _LONGEST and math.isfinite(self.angle + self.bend)):
            raise SettingsError(f"a smear is from 0 to {_LONGEST} pixels long, not {self}")

    def path(self, count: int) -> Tensor:
        """(2, count): the rows and columns of evenly spaced points, from their mean."""
        heading = (self.angle + self.bend * torch.linspace(-0.5, 0.5, count)).deg2rad()
        path = torch.stack([-heading.sin(), heading.cos()]).cumsum(1) * self.length / count
        return path - path.mean(1, keepdim=True)

    def kernel(self, scale: float = 1.0) -> Tensor:
        """(1, n, n) with a sum of 1, on a grid that is `scale` times as fine as the picture's."""
        path = self.path(max(round(4 * self.length * scale), 8)) * scale
        reach = math.ceil(path.abs().max())
        axis = torch.arange(-reach, reach + 1)[:, None]
        down, across = (1 - (axis - path[:, None]).abs()).clamp_min(0)
        return (down @ across.T)[None] / path.shape[1]


@dataclass(frozen=True)
class Defocus:
    """An even disc."""

    radius: float

    def __post_init__(self) -> None:
        if not 0 <= self.radius <= _LONGEST / 2:
            raise SettingsError(f"a disc's radius is from 0 to {_LONGEST // 2}, not {self.radius}")

    def kernel(self, scale: float = 1.0) -> Tensor:
        """As `Motion.kernel`."""
        reach = math.ceil(self.radius * scale)
        axis = torch.arange(-reach, reach + 1.0)
        disc = (self.radius * scale + 0.5 - torch.hypot(axis, axis[:, None])).clamp(0, 1)
        return disc[None] / disc.sum()


@dataclass(frozen=True, eq=False)
class Kernel:
    """Any smear, as a picture of a point in linear light: (h, w), or (C, h, w) whose mean is taken.

    Its axis is pixel (h//2, w//2).
    """

    light: Tensor

    def __post_init__(self) -> None:
        light = self.light
        if light.dim() not in (2, 3) or max(light.shape[-2:]) > _LONGEST:
            raise SettingsError(f"a kernel is one picture of up to {_LONGEST} pixels each way")
        if not (light.isfinite().all() and light.sum() > 0):
            raise SettingsError("a kernel must hold light, and nothing but numbers")

    def kernel(self, scale: float = 1.0) -> Tensor:
        """As `Motion.kernel`."""
        size, reach = size_of(self.light), math.ceil(max(size_of(self.light)) // 2 * scale)
        light = self.light.float().reshape(-1, *size).mean(0, keepdim=True)
        light = rescale(light, scale, (2 * reach + 1, 2 * reach + 1)).clamp_min(0)
        return light / light.sum()


Smear = Motion | Defocus | Kernel

"""What a camera measured: the last thing in the pipeline that knows which camera it was."""

import math
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from lineament.cameras.distant import compress
from lineament.pixels import Size, blur, size_of, to_grey
from lineament.solvers.jpeg import BLOCK, find_quality

Window = tuple[slice, slice]
_NOISE_FLOOR = 2 / 255
_BLURS = (0.4, 0.6, 0.9, 1.4)


class Measurement(Protocol):
    @property
    def picture(self) -> Tensor:
        """The linear solution in sRGB, (1 or 3, h, w); noise may carry it beyond 0…1."""

    @property
    def lensless(self) -> bool: ...

    @property
    def binning(self) -> int:
        """Input pixels across one pixel of `picture`."""

    @property
    def input_size(self) -> Size: ...

    @property
    def exact_to(self) -> float:
        """Cycles per pixel up to which the solution is known to be as good as exact."""

    @property
    def lift(self) -> Tensor | None:
        """(1, h, w): the gain in light that took shading out of `picture`, and raised its noise."""

    def noise(self, window: Window) -> float:
        """The standard deviation of the noise in a part of `picture`."""

    def residual(self, window: Window, patch: Tensor, weight: Tensor) -> float:
        """How far the capture lies from a scene with `patch` in it, in units of the noise.

        `patch` covers `window` of the picture, and `weight` says where in it the face is.
        """


@dataclass(frozen=True, eq=False)
class Photograph:
    """An ordinary picture, which is its own linear solution."""

    picture: Tensor
    lensless: bool = False
    binning: int = 1
    exact_to: float = 0.0
    lift: None = None

    @property
    def input_size(self) -> Size:
        return size_of(self.picture)

    def noise(self, window: Window) -> float:
        """Immerkær's second-difference filter, with a median so that edges do not count."""
        grey = to_grey(self.picture[:, *window])
        if min(size_of(grey)) < 3:
            return _NOISE_FLOOR
        bends = grey.diff(2, dim=1).diff(2, dim=2)
        return max(float(bends.abs().median()) / 6 / 0.6745, _NOISE_FLOOR)

    def residual(self, window: Window, patch: Tensor, weight: Tensor) -> float:
        seen, patch = to_grey(self.picture[:, *window]), to_grey(patch)
        # The lens's blur is unknown, so the one that fits best stands in for it.
        errors = [
            ((guess - seen).square() * weight).sum() / weight.sum().clamp_min(1e-6)
            for guess in (patch, *(blur(patch, sigma) for sigma in _BLURS))
        ]
        noise = math.hypot(self.noise(window), self._compression_noise(window))
        return float(torch.stack(errors).min().sqrt()) / noise

    def _compression_noise(self, window: Window) -> float:
        """What JPEG has changed, if the picture went through it; `noise` is blind to that.

        Off its own blocks, JPEG changes about as much a second time as it did the first.
        """
        top, left = (
            max((part.start + part.stop) // 2 - 48, part.start) // BLOCK * BLOCK for part in window
        )
        grey = to_grey(self.picture[:, top : top + 96, left : left + 96])
        if min(size_of(grey)) < 2 * BLOCK or not (quality := find_quality(grey)):
            return 0.0
        moved = grey[:, 4:-4, 4:-4]
        return float((compress(moved, quality) - moved).std())

"""Finding how a capture and its PSF were stored: through sRGB's curve, or above a black level.

Under the right reading, a scene of little total variation explains the capture; under a wrong one
none does. Both are tried on a coarse grid, in grey.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

from torch import Tensor, nn
from torch.nn import functional as F

from lineament.physics import Convolve
from lineament.pixels import blur, size_of, to_linear
from lineament.solvers.binning import bin_optics, fill_gaps
from lineament.solvers.surround import SMALLEST_SIDE, coarse_to_fine
from lineament.solvers.variation import face_band_gain

_SIDE = 400
_LEVELS = (4, 3.0, 120), (2, 1.5, 50)
_BETTER, _PLAINLY = 0.97, 5
"""A reading's cost must be under the first share of the plain one's. At the second factor either
way, the coarsest grid decides."""
_LEAST_BLACK = 1e-4
"""Of the PSF's peak."""


@dataclass(frozen=True)
class Encoding:
    """How the values relate to light."""

    srgb: bool = False
    black_level: float = 0.0
    """In the PSF's units, after the curve is undone."""


def decoded(capture: Tensor, psf: Tensor, counts: float) -> tuple[Tensor, Tensor, Encoding]:
    """Both as light, and what was undone. `counts` is what a value of 1 stood for in the capture.

    The curve is tried only in 8 bits, and a black level only where the PSF has a floor.
    """
    if min(size_of(capture)) < SMALLEST_SIDE * (binning := -(-max(size_of(capture)) // _SIDE)):
        return capture, psf, Encoding()
    small = cache(lambda: fill_gaps(capture, binning)[0])  # It is smooth, so a curve may follow.

    def costs(seen: Tensor, shape: Tensor) -> Iterator[float]:
        grey = shape.mean(0, keepdim=True)
        return _costs(seen, bin_optics(Convolve(grey / grey.sum(), size_of(capture)), binning))

    srgb = False
    curve: Callable[[Tensor], Tensor] = nn.Identity()
    if counts == 255 and psf.max() <= 1:
        light = to_linear(psf)
        if srgb := _is_better(costs(to_linear(small()), light), costs(small(), psf)):
            psf, curve = light, to_linear
    black = _floor(psf, binning)
    # Noise that was clipped at zero leaves a floor too, of under one count.
    if black > max(_LEAST_BLACK * float(psf.max()), (counts > 1 and not srgb) / counts):
        seen = curve(small())
        # A capture that is darker than the level has had it taken off already.
        own = black if seen.min() > 0.9 * black else 0.0
        is_lit = bool((psf.mean((1, 2)) > black).all())
        if is_lit and _is_better(costs(seen - own, psf - black), costs(seen, psf)):
            return curve(capture) - own, psf - black, Encoding(srgb, black)
    return curve(capture), psf, Encoding(srgb)


def _floor(psf: Tensor, binning: int) -> float:
    """The mean of its darkest parts. Other rows choose them, so that noise does not bias it."""
    grey = F.avg_pool2d(psf, binning).mean(0, keepdim=True)
    smooth = blur(grey[:, :-1:2], 2)
    return float(grey[:, 1::2][smooth <= smooth.quantile(0.1)].mean())


def _is_better(costs: Iterator[float], plain: Iterator[float]) -> bool:
    for cost, usual in zip(costs, plain, strict=True):
        if not 1 / _PLAINLY < cost / usual < _PLAINLY:
            break
    return cost < _BETTER * usual


def _costs(capture: Tensor, optics: Convolve) -> Iterator[float]:
    """Of the best scene on each grid, in units of the capture's slopes, which a curve changes."""
    grey = capture.mean(0, keepdim=True) / (capture.abs().mean() + 1e-30)
    slope = float(grey.diff(dim=2).abs().mean()) + 1e-12
    unit = 0.3 * slope * face_band_gain(optics) ** 0.5
    for fit in coarse_to_fine(optics, grey, unit, _LEVELS):
        yield fit.cost / slope**2 + 1e-30

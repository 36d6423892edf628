"""A capture's power at each frequency, beside the power that the camera passes there."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from lineament.physics.convolution import Convolve, squared, wrap
from lineament.pixels import Size, size_of
from lineament.solvers.spectrum import to_axes

_TAPER = 0.3


@dataclass(frozen=True, eq=False)
class Periodogram:
    power: Tensor
    """(C, H, W//2 + 1), per pixel, on each colour axis."""
    gain: Tensor
    """(H, W//2 + 1): |H|²."""
    grid: Size


def periodogram(optics: Convolve, capture: Tensor) -> Periodogram:
    grid = size_of(capture)
    capture = to_axes(capture)
    if optics.circular:
        gain = squared(optics.transfer).mean(0)
    else:  # Opposite edges do not meet; untapered, that jump would look like signal.
        window = taper(grid)
        level = (capture * window).sum((1, 2), keepdim=True) / window.sum()
        capture = (capture - level) * window / window.square().mean().sqrt()
        gain = gain_through(optics.psf.mean(0), window)
    return Periodogram(squared(torch.fft.rfft2(capture, norm="ortho")), gain, grid)


def taper(grid: Size) -> Tensor:
    """Tukey's window."""
    ramps = [(torch.arange(n) + 0.5) / n for n in grid]
    rows, columns = (
        (torch.minimum(t, 1 - t).div(_TAPER).clamp_max(1) * math.pi / 2).sin().square()
        for t in ramps
    )
    return rows[:, None] * columns


def gain_through(psf: Tensor, window: Tensor) -> Tensor:
    """|H|² as a window lets it be seen: smeared by the window's own spectrum."""
    size = size_of(window)
    # Large enough that neither autocorrelation wraps onto the lags that the window has.
    height, width = (
        -(-(own + seen) // seen) * seen for own, seen in zip(size_of(psf), size, strict=True)
    )
    of_psf, of_window = (
        torch.fft.irfft2(squared(torch.fft.rfft2(x.double(), (height, width))), (height, width))
        for x in (psf, window)
    )
    folded = wrap(of_psf * of_window / window.square().sum(), size)
    return torch.fft.rfft2(folded).real.clamp_min(1e-14).float()

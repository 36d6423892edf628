"""Correlation with the PSF: Eq. 3 of the coded aperture paper."""

from dataclasses import dataclass
from typing import Self

from torch import Tensor

from lineament.physics import Convolve
from lineament.solvers.binning import bin_optics, fill_gaps

_PAPER_SIDE = 256


def correlate(optics: Convolve, capture: Tensor) -> tuple[Tensor, Tensor]:
    """Aᵀy, as its variation and each channel's mean.

    A half-open mask makes the mean thousands of times the range, too much for float32's digits.
    """
    level = capture.mean((-2, -1), keepdim=True) if optics.circular else 0
    scene = optics.adjoint(capture - level)
    mean = scene.mean((-2, -1), keepdim=True)
    return scene - mean, mean + level


def correlation(optics: Convolve, capture: Tensor) -> Tensor:
    """Aᵀy, stretched to 0…1 per channel."""
    scene, _ = correlate(optics, capture)
    low, high = scene.amin((1, 2), keepdim=True), scene.amax((1, 2), keepdim=True)
    return (scene - low) / (high - low).clamp_min(1e-30)


@dataclass(frozen=True, eq=False)
class Reduced:
    """A camera binned to no more than the paper's 256 pixels."""

    optics: Convolve
    binning: int

    @classmethod
    def of(cls, optics: Convolve) -> Self:
        binning = -(-max(optics.size) // _PAPER_SIDE)
        return cls(bin_optics(optics, binning), binning)

    def bin(self, capture: Tensor) -> Tensor:
        return fill_gaps(capture, self.binning)[0]

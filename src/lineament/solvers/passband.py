"""A lensless solution together with the Wiener filter's share of each frequency."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from lineament.physics import Convolve
from lineament.physics.convolution import squared
from lineament.pixels import size_of
from lineament.solvers.spectrum import Spectra, from_axes, to_axes


@dataclass(frozen=True, eq=False)
class Passband:
    light: Tensor
    """The solution, in the scene's units."""
    optics: Convolve
    spectra: Spectra
    is_linear: bool = True
    """False if `light` holds gamma-coded values."""

    def corrections(self, scene: Tensor, cautions: Iterable[float]) -> Iterator[Tensor]:
        """H*(y − H scene) / (|H|² + caution · ridge), with H*y taken from the solution."""
        grid, (height, width) = self.optics.grid, size_of(scene)
        gain, ridge = squared(self.optics.transfer).mean(0), self.spectra.ridge(grid)
        solved, missed = (
            torch.fft.rfft2(to_axes(x), grid) for x in (self.light, self.light - scene)
        )
        residual = gain * missed + ridge * solved
        for caution in cautions:
            change = torch.fft.irfft2(residual / (gain + caution * ridge + 1e-30), grid)
            yield from_axes(change[:, :height, :width])

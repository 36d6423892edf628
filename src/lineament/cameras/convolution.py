"""Convolution with a point spread function, as a linear operator."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import torch
from torch import Tensor
from torch.nn import functional as F

from lineament.pixels import Size, size_of


def transfer_function(psf: Tensor, grid: Size) -> Tensor:
    """The half spectrum, on `grid`, of a PSF whose optical axis is pixel (H//2, W//2)."""
    height, width = size_of(psf)
    padded = F.pad(psf, (0, grid[1] - width, 0, grid[0] - height))
    return torch.fft.rfft2(padded.roll((-(height // 2), -(width // 2)), (-2, -1)))


@dataclass(frozen=True, eq=False)
class Convolve:
    """y = crop(psf ∗ x), for scenes and captures of (..., C, H, W), the PSF's size.

    Circular convolution wraps the light that leaves one edge round to the other. Otherwise that
    light misses the sensor, as it does in a real camera.
    """

    psf: Tensor
    circular: bool

    @cached_property
    def grid(self) -> Size:
        """A periodic grid on which no light wraps round onto the sensor, unless it should."""
        height, width = size_of(self.psf)
        if self.circular:
            return height, width
        return cv2.getOptimalDFTSize(height * 3 // 2), cv2.getOptimalDFTSize(width * 3 // 2)

    @cached_property
    def transfer(self) -> Tensor:
        return transfer_function(self.psf, self.grid)

    def forward(self, scene: Tensor) -> Tensor:
        """A scene may also fill `grid`: the rest of it is what lies around the sensor's field."""
        return self._filter(scene, self.transfer, size_of(self.psf))

    def adjoint(self, capture: Tensor, field: Size | None = None) -> Tensor:
        return self._filter(capture, self.transfer.conj(), field or size_of(self.psf))

    def _filter(self, pictures: Tensor, transfer: Tensor, size: Size) -> Tensor:
        height, width = size
        spectrum = torch.fft.rfft2(pictures, self.grid) * transfer
        filtered: Tensor = torch.fft.irfft2(spectrum, self.grid)
        return filtered[..., :height, :width]

"""Convolution with a point spread function, as a linear operator."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lineament.pixels import Size, size_of, warp


def transfer_function(psf: Tensor, grid: Size) -> Tensor:
    """The half spectrum, on `grid`, of a PSF whose optical axis is pixel (H//2, W//2)."""
    height, width = size_of(psf)
    return torch.fft.rfft2(wrap(psf, grid).roll((-(height // 2), -(width // 2)), (-2, -1)))


def wrap(pictures: Tensor, grid: Size) -> Tensor:
    """(..., H, W) on a periodic grid: padded where it is smaller, folded over where larger."""
    height, width = size_of(pictures)
    padded = F.pad(pictures, (0, -width % grid[1], 0, -height % grid[0]))
    return padded.unflatten(-1, (-1, grid[1])).unflatten(-3, (-1, grid[0])).sum((-4, -2))


def rescale(psf: Tensor, scale: float, size: Size | None = None) -> Tensor:
    """The PSF enlarged about its optical axis, on a canvas of this size or else its own."""
    (height, width), size = size_of(psf), size or size_of(psf)
    shift = width // 2 - size[1] // 2 / scale, height // 2 - size[0] // 2 / scale
    matrix = np.array([[1 / scale, 0, shift[0]], [0, 1 / scale, shift[1]]])
    return (
        psf
        if (scale, size) == (1, (height, width))
        else warp(psf, matrix, size, cv2.BORDER_CONSTANT)
    )


@dataclass(frozen=True, eq=False)
class Convolve:
    """y = crop(psf ∗ x), for scenes and captures of (..., C, H, W), the sensor's size.

    Circular convolution wraps the light that leaves one edge round to the other. Otherwise that
    light misses the sensor, as it does in a real camera.
    """

    psf: Tensor
    circular: bool
    sensor: Size | None = None
    """Its size, where that is not the PSF's."""

    @property
    def size(self) -> Size:
        return self.sensor or size_of(self.psf)

    @cached_property
    def grid(self) -> Size:
        """A periodic grid on which no light wraps round onto the sensor, unless it should."""
        if self.circular:
            return self.size
        lit = self.psf.ne(0).any(0)
        height, width = (
            cv2.getOptimalDFTSize(length + int((line.nonzero() - len(line) // 2).abs().max()))
            for length, line in zip(self.size, (lit.any(1), lit.any(0)), strict=True)
        )
        return height, width

    @cached_property
    def transfer(self) -> Tensor:
        return transfer_function(self.psf, self.grid)

    def forward(self, scene: Tensor) -> Tensor:
        """A scene may also fill `grid`: the rest of it is what lies around the sensor's field."""
        return self._filter(scene, self.transfer, self.size)

    def adjoint(self, capture: Tensor, field: Size | None = None) -> Tensor:
        return self._filter(capture, self.transfer.conj(), field or self.size)

    def _filter(self, pictures: Tensor, transfer: Tensor, size: Size) -> Tensor:
        spectrum = torch.fft.rfft2(pictures, self.grid) * transfer
        return torch.fft.irfft2(spectrum, self.grid)[..., : size[0], : size[1]]

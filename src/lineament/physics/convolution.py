"""Convolution with a point spread function, as a linear operator."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lineament.errors import SettingsError
from lineament.physics.operator import Operator
from lineament.pixels import Size, size_of, warp


def transfer_function(psf: Tensor, grid: Size, shift: Size = (0, 0)) -> Tensor:
    """The half spectrum, on `grid`, of a PSF whose optical axis is pixel (H//2, W//2)."""
    axis = [-(length // 2) - more for length, more in zip(size_of(psf), shift, strict=True)]
    return torch.fft.rfft2(wrap(psf, grid).roll(axis, (-2, -1)))


def squared(spectrum: Tensor) -> Tensor:
    return spectrum.real.square() + spectrum.imag.square()


def filtered(pictures: Tensor, response: Tensor, grid: Size | None = None) -> Tensor:
    """The pictures, padded to `grid`, with their half spectrum multiplied by `response`."""
    grid = grid or size_of(pictures)
    return torch.fft.irfft2(torch.fft.rfft2(pictures, grid) * response, grid)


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


class Convolve(Operator):
    """y = crop(psf ∗ x). The light that passes the sensor's edge is lost, as in a real camera.

    Args:
        psf: (H, W) or (C, H, W), with the optical axis at pixel (H//2, W//2).
        size: The sensor's; by default the PSF's.
        scene_size: By default the sensor's. The scene and the sensor share their middle.
        circular: Light that leaves one edge comes in at the other.
        normalise: Scale the PSF to a sum of 1, at each call.
    """

    kernel: Tensor
    """The PSF as it was given."""

    def __init__(
        self,
        psf: Tensor,
        size: Size | None = None,
        scene_size: Size | None = None,
        *,
        circular: bool = False,
        normalise: bool = False,
    ) -> None:
        size = size or size_of(psf)
        super().__init__(scene_size or size, size)
        if circular and self.scene_size != self.size:
            raise SettingsError("in circular convolution the scene has the sensor's size")
        self.hold("kernel", psf)
        self.circular, self.normalise = circular, normalise
        self.corner = (self.scene_size[0] - size[0]) // 2, (self.scene_size[1] - size[1]) // 2
        """The scene's pixel that lies over the sensor's first."""

    @property
    def psf(self) -> Tensor:
        """(C, H, W)"""
        psf = self.kernel if self.kernel.dim() > 2 else self.kernel[None]
        return (
            self.derive("psf", self.kernel, lambda: psf / psf.sum((-2, -1), True))
            if self.normalise
            else psf
        )

    @property
    def grid(self) -> Size:
        """A periodic grid on which no light wraps round onto the sensor, unless it should."""
        return self.size if self.circular else self.derive("grid", self.kernel, self._find_grid)

    @property
    def transfer(self) -> Tensor:
        """The half spectrum on `grid`."""
        return self.derive(
            "transfer", self.kernel, lambda: transfer_function(self.psf, self.grid, self.corner)
        )

    @property
    def surrounded(self) -> "Surrounded":
        return self.derive("surrounded", self.kernel, lambda: Surrounded(self))

    def with_psf(self, psf: Tensor) -> "Convolve":
        return Convolve(psf, self.size, self.scene_size, circular=self.circular)

    def forward(self, scene: Tensor) -> Tensor:
        whole = filtered(self.expect(scene, self.scene_size), self.transfer, self.grid)
        return whole[..., : self.size[0], : self.size[1]]

    def adjoint(self, capture: Tensor) -> Tensor:
        whole = filtered(self.expect(capture, self.size), self.transfer.conj(), self.grid)
        return whole[..., : self.scene_size[0], : self.scene_size[1]]

    def solve_normal(self, target: Tensor, weight: Tensor | float, steps: int = 50) -> Tensor:
        if not self.circular:
            return super().solve_normal(target, weight, steps)
        return filtered(self.expect(target, self.size), 1 / (squared(self.transfer) + weight))

    @property
    def reach(self) -> list[int]:
        """How far from its axis the PSF sends light, down and across."""
        reaches = [length // 2 for length in size_of(self.kernel)]
        # A smaller grid is quicker; but a PSF that is being learned has gradients where it is dark.
        if not (self.kernel.requires_grad or self.kernel.is_meta) and self.kernel.any():
            lit = self.psf.ne(0).flatten(0, -3).any(0)
            lines = lit.any(1), lit.any(0)
            reaches = [int((line.nonzero() - len(line) // 2).abs().max()) for line in lines]
        return reaches

    def _find_grid(self) -> Size:
        height, width = (
            cv2.getOptimalDFTSize(max(scene, sensor, max(scene - corner, sensor + corner) + reach))
            for scene, sensor, corner, reach in zip(
                self.scene_size, self.size, self.corner, self.reach, strict=True
            )
        )
        return height, width


class Surrounded(Convolve):
    """A convolution whose scene is all of its periodic grid.

    The sensor's field is at the grid's corner, and the rest is what lies around that field. On a
    convolution's own grid, opposite sides of that share their place.
    """

    def __init__(self, optics: Convolve, grid: Size | None = None) -> None:
        super().__init__(optics.psf, optics.size, grid or optics.grid, circular=optics.circular)
        self.corner = optics.corner

    def _find_grid(self) -> Size:
        return self.scene_size

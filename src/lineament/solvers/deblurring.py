"""Undoing a known smear in an ordinary picture, by a Wiener filter on its light."""

from dataclasses import replace

import cv2
import torch
from torch import Tensor

from lineament.physics import Convolve
from lineament.pixels import Size, size_of, to_linear
from lineament.solvers.passband import Passband
from lineament.solvers.periodogram import periodogram
from lineament.solvers.spectrum import fit_spectra
from lineament.solvers.wiener import develop, estimate_noise, wiener

_CAUTION = 2
"""JPEG's errors lie where the picture's own power does, so the fit finds about half the noise."""
_KERNEL_ERROR = 2e-3
"""No kernel is known exactly. This is added to the ridge, so that its nulls do not ring."""


def deblur(picture: Tensor, kernel: Tensor) -> tuple[Tensor, Passband]:
    """The sRGB picture without the blur of a (1, h, w) kernel, and the filter that did it."""
    light, (height, width) = to_linear(picture), size_of(picture)
    seen = periodogram(Convolve(kernel, (height, width)), light)
    spectra = fit_spectra(seen.power, seen.gain, seen.grid).noisier(_CAUTION)
    spectra = replace(spectra, least_ridge=_KERNEL_ERROR)
    down, across = (cv2.getOptimalDFTSize(n + 2 * kernel.shape[-1]) for n in (height, width))
    optics, level = Convolve(kernel, (down, across), circular=True), light.mean((1, 2), True)
    solved = wiener(optics, _periodic(light - level, optics.size), spectra)[0] + level
    sharp = develop(solved[:, :height, :width], estimate_noise(seen, spectra) / _CAUTION)
    return sharp, Passband(solved, optics, spectra)


def _periodic(light: Tensor, grid: Size) -> Tensor:
    """Continued to the grid's size by a ramp from each edge to the opposite one."""
    for length in grid[::-1]:
        share = torch.linspace(0, 1, length - light.shape[2] + 2)[1:-1]
        light = torch.cat([light, torch.lerp(light[..., -1:], light[..., :1], share)], 2).mT
    return light

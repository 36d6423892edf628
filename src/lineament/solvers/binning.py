"""A capture at the coarsest resolution that loses nothing, with its camera and its spectra."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from lineament.physics import Convolve
from lineament.pixels import blur, resize, size_of
from lineament.solvers.periodogram import Periodogram, periodogram
from lineament.solvers.spectrum import Spectra, fit_spectra, frequencies

SMALLEST_SIDE = 8
_FIRST_SIDE = 512
_MOST_PIXELS = 1_500_000
"""A capture is solved at about `_FIRST_SIDE`, and finer, up to this, while that shows more."""
_FINEST = 0.4
"""Cycles per pixel beyond which lie the finest frequencies."""
_FAINTEST_NOISE = 0.05


@dataclass(frozen=True, eq=False)
class Binned:
    binning: int
    optics: Convolve
    capture: Tensor
    """Missing pixels hold a likely value."""
    valid: Tensor | None
    """Zero where a pixel is left out of the fit."""
    seen: Periodogram
    spectra: Spectra


def choose_binning(capture: Tensor, optics: Convolve, fixed: int | None) -> Binned:
    """Of a capture in which NaN marks the pixels to leave out."""
    height, width = size_of(capture)
    coarsest = min(height, width) // SMALLEST_SIDE
    if fixed:
        return bin_capture(capture, optics, min(fixed, coarsest))
    binning = min(math.ceil(max(height, width) / _FIRST_SIDE), coarsest)
    if optics.circular and height * width <= _MOST_PIXELS:
        binning = 1  # The closed form is cheap, and exact only when nothing is binned.
    while True:
        binned = bin_capture(capture, optics, binning)
        binning //= 2
        if binning == 0 or height * width > _MOST_PIXELS * binning**2:
            return binned
        signal = binned.seen.gain / binned.spectra.ridge(binned.seen.grid)[0]
        if signal[frequencies(binned.seen.grid) > _FINEST].median() < 0.3:
            return binned


def bin_capture(capture: Tensor, optics: Convolve, binning: int) -> Binned:
    capture, valid = fill_gaps(capture, binning)
    optics = bin_optics(optics, binning)
    seen = periodogram(optics, capture)
    spectra = fit_spectra(seen.power, seen.gain, seen.grid)
    if not optics.circular:
        # Cropping blurs the mask's nulls, in which faint noise would show; and with no noise
        # at all the iterations would never end.
        finest = seen.power[:, frequencies(seen.grid) > _FINEST].median(1).values
        spectra = spectra.with_noise_above(_FAINTEST_NOISE * finest)
    return Binned(binning, optics, capture, valid, seen, spectra)


def fill_gaps(capture: Tensor, binning: int = 1) -> tuple[Tensor, Tensor | None]:
    """The binned capture with its gaps filled smoothly, and which pixels are not filling."""
    if not capture.isnan().any():
        return F.avg_pool2d(capture, binning), None
    share = F.avg_pool2d((~capture.isnan()).float(), binning)
    values = F.avg_pool2d(capture.nan_to_num(0), binning) / share.clamp_min(1e-6)
    known = share > 0.7  # What is left of a partly saturated bin is too dark.
    if known.all():
        return values, None
    return _inpaint(values * known, known.float()), known.float()


def _inpaint(weighted: Tensor, weight: Tensor) -> Tensor:
    """Fill from a half-size picture that was filled the same way, then let the seams relax."""
    height, width = size_of(weighted)
    values = weighted / weight.clamp_min(1e-6)
    if (weight > 0).all() or max(height, width) == 1:
        return values
    halves = (F.avg_pool2d(x, 2, ceil_mode=True, divisor_override=1) for x in (weighted, weight))
    filled = resize(_inpaint(*halves), (height, width))
    for _ in range(4):
        filled = blur(values.where(weight > 0, filled), 1)
    return values.where(weight > 0, filled)


def bin_optics(optics: Convolve, binning: int) -> Convolve:
    if binning == 1:
        return optics
    size = optics.size[0] // binning, optics.size[1] // binning
    return Convolve(bin_psf(optics.psf, binning), size, circular=optics.circular)


def bin_psf(psf: Tensor, binning: int) -> Tensor:
    """The PSF between binned pixels: a triangle's average around every `binning`th offset."""
    if binning == 1:
        return psf / psf.sum((1, 2), keepdim=True)
    offsets = torch.arange(1 - binning, binning)
    triangle = (binning - offsets.abs()) / binning
    for dim in (1, 2):
        length = psf.shape[dim]
        count = max(length // binning, 1)
        centres = (torch.arange(count) - count // 2) * binning + length // 2
        psf = F.pad(psf, (0, 0, binning, binning) if dim == 1 else (binning, binning))
        taps = [psf.index_select(dim, centres + binning + offset) for offset in offsets]
        psf = torch.tensordot(triangle, torch.stack(taps), 1)
    return psf / psf.sum((1, 2), keepdim=True)

"""From a lensless capture to a well exposed scene, with nothing to tune."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from lineament.cameras.convolution import Convolve
from lineament.cameras.lensless import LenslessCamera
from lineament.errors import InputError
from lineament.options import Solver
from lineament.pixels import Size, blur, size_of
from lineament.solvers.agreement import mismatch
from lineament.solvers.correlation import correlation
from lineament.solvers.measurement import Window
from lineament.solvers.periodogram import Periodogram, periodogram
from lineament.solvers.spectrum import Spectra, fit_spectra, frequencies, to_axes
from lineament.solvers.wiener import develop, estimate_noise, wiener

_FIRST_SIDE = 512
_MOST_PIXELS = 1_500_000
"""A capture is solved at about `_FIRST_SIDE`, and finer, up to this, while that shows more."""
_SMALLEST_SIDE = 8
_FINEST = 0.4
"""Cycles per pixel beyond which lie the finest frequencies."""
_FAINTEST_NOISE = 0.05
_WHITE_QUANTILE, _WHITE = 0.997, 0.9
_SCENE_NOISE_FLOOR = 2 / 255


@dataclass(frozen=True, eq=False)
class _Binned:
    """A capture and its camera at one resolution, with their spectra."""

    binning: int
    optics: Convolve
    capture: Tensor
    valid: Tensor | None
    seen: Periodogram
    spectra: Spectra


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """A `Measurement` from a lensless camera."""

    picture: Tensor
    input_size: Size
    mismatch: str | None
    """Why the PSF does not explain the capture, if it does not."""
    exact_to: float
    left_out: int
    """Pixels that held no number."""
    _camera: LenslessCamera
    _binned: _Binned
    _light: Tensor
    _gain: float
    lensless: bool = True

    @property
    def binning(self) -> int:
        return self._binned.binning

    def noise(self, window: Window) -> float:
        # Twice the light's: the sRGB curve steepens it, and it lies at the scale of features.
        return 2 * self._gain * estimate_noise(self._binned.seen, self._binned.spectra)

    def pooled_light(self, frames: int) -> Tensor:
        """The scene's light, with as much noise let through as a mean of so many frames removes."""
        binned = self._binned
        light = wiener(
            binned.optics, binned.capture, binned.spectra.noisier(1 / frames), binned.valid
        )
        return light[:, : binned.seen.grid[0], : binned.seen.grid[1]] * self._gain

    def pooled_picture(self, light: Tensor, frames: int) -> Tensor:
        """The mean of so many frames' `pooled_light`, in sRGB."""
        noise = estimate_noise(self._binned.seen, self._binned.spectra.noisier(1 / frames))
        return develop(light, self._gain * noise) if self._camera.transfer == "linear" else light

    def residual(self, window: Window, patch: Tensor, weight: Tensor) -> float:
        binned = self._binned
        light = self._light.clone()
        inside = light[:, *window]
        inside += weight * (self._camera.light(patch) / self._gain - inside)
        error = binned.optics.forward(light) - binned.capture
        error = to_axes(error if binned.valid is None else error * binned.valid)
        floor = binned.seen.gain.median() * (_SCENE_NOISE_FLOOR / self._gain) ** 2
        noise = binned.spectra.noise(binned.seen.grid).clamp_min(floor)
        # The mean is left out: a mask passes it thousands of times better than anything else.
        spectrum = torch.fft.rfft2(error - error.mean((1, 2), keepdim=True), norm="ortho")
        return float((spectrum.abs().square() / noise).mean().sqrt())


def solve(
    capture: Tensor,
    camera: LenslessCamera,
    solver: Solver = "wiener",
    iterations: int | None = None,
) -> Reconstruction:
    size = size_of(capture)
    if size != camera.size:
        sizes = "the capture is {1}×{0} pixels but the PSF is {3}×{2}".format(*size, *camera.size)
        raise InputError(f"{sizes}; they must come from the same sensor, at the same size")
    if min(size) < _SMALLEST_SIDE:
        raise InputError(f"a capture needs at least {_SMALLEST_SIDE} pixels each way")
    valid = capture.isfinite().all(0, keepdim=True)
    if valid.float().mean() < 0.5:
        raise InputError("most of the capture's values are not numbers")
    if (
        len(capture) == 3
        and torch.equal(capture[0], capture[1])
        and torch.equal(capture[0], capture[2])
    ):
        capture = capture[:1]
    if len(capture) < len(camera.psf):
        camera = replace(camera, psf=camera.optics.psf.mean(0, keepdim=True))
    capture = capture.where(valid, 0)
    unit = float(capture.abs().mean()) or 1.0  # The solvers then meet the same range every time.

    binned = _choose_binning(capture / unit, valid, camera)
    if solver == "correlation":
        picture = correlation(binned.optics, binned.capture)
    light = wiener(binned.optics, binned.capture, binned.spectra, binned.valid, iterations)
    field = light[:, : binned.seen.grid[0], : binned.seen.grid[1]]
    gain = camera.gain * unit if camera.gain else _expose(field)
    if solver == "wiener":
        picture = field * gain
        if camera.transfer == "linear":
            picture = develop(picture, gain * estimate_noise(binned.seen, binned.spectra))
    fault = mismatch(binned.optics, binned.seen, binned.spectra)
    exact_to = _exact_to(binned) if solver == "wiener" and binned.optics.circular else 0.0
    left_out = int((~valid).sum())
    return Reconstruction(picture, size, fault, exact_to, left_out, camera, binned, light, gain)


def _exact_to(binned: _Binned) -> float:
    """The radius of a disc as large as the frequencies whose signal is ten times their noise."""
    exact = binned.seen.gain > 10 * binned.spectra.ridge(binned.seen.grid)[0]
    return min(math.sqrt(float(exact.float().mean()) / math.pi), 0.5)


def _choose_binning(capture: Tensor, valid: Tensor, camera: LenslessCamera) -> _Binned:
    height, width = camera.size
    binning = min(math.ceil(max(height, width) / _FIRST_SIDE), min(height, width) // _SMALLEST_SIDE)
    if camera.optics.circular and height * width <= _MOST_PIXELS:
        binning = 1  # The closed form is cheap, and exact only when nothing is binned.
    while True:
        binned = _bin(capture, valid, camera, binning)
        finest = frequencies(binned.seen.grid) > _FINEST
        signal = binned.seen.gain / binned.spectra.ridge(binned.seen.grid)[0]
        binning //= 2
        if (
            binning == 0
            or height * width > _MOST_PIXELS * binning**2
            or signal[finest].median() < 0.3
        ):
            return binned


def _bin(capture: Tensor, valid: Tensor, camera: LenslessCamera, binning: int) -> _Binned:
    optics, share = camera.optics, valid.float()
    if binning > 1:
        capture, share = F.avg_pool2d(capture, binning), F.avg_pool2d(share, binning)
        optics = Convolve(_bin_psf(optics.psf, binning), optics.circular)
    known = None
    if share.min() < 1:
        # The fit leaves these pixels out, but the spectrum needs a likely value in each.
        nearby = blur(capture, 2) / blur(share, 2).clamp_min(1e-3)
        capture = torch.where(share > 0, capture / share.clamp_min(1e-6), nearby)
        known = (share > 0).float() if share.min() == 0 else None
    seen = periodogram(optics, capture)
    spectra = fit_spectra(seen.power, seen.gain, seen.grid)
    if not optics.circular:
        # Cropping blurs the mask's nulls, in which faint noise would show; and with no noise
        # at all the iterations would never end.
        finest = seen.power[:, frequencies(seen.grid) > _FINEST].median(1).values
        spectra = spectra.with_noise_above(_FAINTEST_NOISE * finest)
    return _Binned(binning, optics, capture, known, seen, spectra)


def _bin_psf(psf: Tensor, binning: int) -> Tensor:
    """The PSF between binned pixels: a triangle's average around every `binning`th offset."""
    offsets = torch.arange(1 - binning, binning)
    triangle = (binning - offsets.abs()) / binning
    for dim in (1, 2):
        length = psf.shape[dim]
        centres = (torch.arange(length // binning) - length // binning // 2) * binning + length // 2
        psf = F.pad(psf, (0, 0, binning, binning) if dim == 1 else (binning, binning))
        taps = [psf.index_select(dim, centres + binning + offset) for offset in offsets]
        psf = torch.tensordot(triangle, torch.stack(taps), 1)
    return psf / psf.sum((1, 2), keepdim=True)


def _expose(light: Tensor) -> float:
    """The gain that brings the scene's highlights just under white."""
    brightest = light.amax(0).flatten()
    white = float(brightest.kthvalue(math.ceil(_WHITE_QUANTILE * len(brightest))).values)
    return _WHITE / white if white > 1e-9 else 1.0

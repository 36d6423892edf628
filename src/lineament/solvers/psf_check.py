"""Whether a PSF explains a capture, and at which scale or depth it does so best.

A mask passes some frequencies well and their neighbours badly. That pattern is its fingerprint,
and it is printed on the spectrum of every capture taken through it.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from lineament.physics.convolution import rescale, squared, transfer_function
from lineament.pixels import blur, size_of
from lineament.solvers.binning import Binned, bin_psf
from lineament.solvers.spectrum import frequencies

_FEWEST_FREQUENCIES = 1000
_LEAST_PATTERN = 0.5
"""The spread of log |H|² within rings, below which a PSF has no fingerprint."""
_LEAST_MATCH = 0.12
_SURE_MATCH = 0.16
_BEYOND_CHANCE = 7
"""Over the root of the number of frequencies. Another camera's PSF gets about ±1.5."""
_SCALES = (0.8, 0.85, 0.9, 0.95, 0.98, 1.02, 1.05, 1.11, 1.18, 1.25)
_CLEARLY_BETTER = 1.15
_SWAPPED = 4
"""The capture's contrast over the PSF's, in power. No scene can make that more than 1."""
_SMOOTH = 0.03
"""|H|² times the pixels. A mask of single pixels has 1, and a capture under 0.01."""


def doubt(psf: Tensor) -> str | None:
    """What to check about a PSF of unit sum, should the scene show nothing."""
    size = size_of(psf)
    gain = squared(torch.fft.rfft2(psf.mean(0)))
    highest = min(64 / max(size), 0.5)
    band = (frequencies(size) / highest - 0.75).abs() <= 0.25
    if gain[band].median() * size[0] * size[1] < _SMOOTH:
        return "the PSF is as smooth as a capture; it must be a frame of one small light"
    return None


class Fingerprint:
    def __init__(self, binned: Binned) -> None:
        self._binned, seen = binned, binned.seen
        self._psf = binned.optics.psf.mean(0, keepdim=True)
        self._ring = (frequencies(seen.grid) * max(seen.grid) / 2).long()
        self._count = self._ring.flatten().bincount().clamp_min(1)
        self._used = self._ring_mean((seen.gain / binned.spectra.ridge(seen.grid)[0]).log()) > 0
        # Any rectangle has power along the axes.
        self._used[:3] = self._used[-2:] = self._used[:, :3] = False
        self._printed = self._pattern(seen.power[0])
        self._legible = len(self._printed) >= _FEWEST_FREQUENCIES and bool(
            self._pattern(seen.gain).std() > _LEAST_PATTERN
        )

    def mismatch(self) -> str | None:
        """Why the PSF does not explain the capture; None if it does, or the capture cannot tell."""
        if self._contrast > _SWAPPED:
            return "the capture has finer detail than its PSF allows; are the two swapped?"
        if not self._legible or self._as_given >= _LEAST_MATCH or self._is_faintly_there():
            return None
        return (
            "the PSF does not explain the capture; is it another camera's, or has the mask moved?"
            " --trust-psf goes on regardless"
        )

    def best_plane(self, planes: Tensor) -> int:
        """Of PSFs by depth. A scene that spans many depths gets the middle one of those."""
        binning = self._binned.binning
        matches = np.array([self._match(bin_psf(x.mean(0, True), binning)) for x in planes])
        if matches.max() >= _SURE_MATCH or not self._legible:
            return int(matches.argmax()) if self._legible else len(planes) // 2
        weights = (matches * (matches >= matches.max() / 2)).cumsum()
        return int(np.searchsorted(weights, weights[-1] / 2)) if weights[-1] > 0 else 0

    def hints_at_other_scale(self) -> bool:
        """Whether a search for the scale is worth its time."""
        return self._legible and (
            self._as_given < _LEAST_MATCH
            or any(self._at(scale) > _CLEARLY_BETTER * self._as_given for scale in _SCALES)
        )

    def best_scale(self, surely: bool) -> float:
        """From 0.7 to 1.4. A fine mask's fingerprint fits only within about a percent.

        `surely` asks for a clear peak: of so many scales one fits a little by chance, and a radial
        mask fits at all of them.
        """
        if not self._legible:
            return 1.0
        scale = self._best(np.exp(np.arange(-24, 24) * 0.015))
        for step in (0.005, 0.0015):
            scale = self._best(scale * np.exp(np.arange(-2, 3) * step))
        least = 1.02 * self._as_given
        if surely:
            beside = max(self._as_given, self._at(0.9 * scale), self._at(1.1 * scale))
            least = max(_CLEARLY_BETTER * beside, _SURE_MATCH)
        return scale if self._at(scale) > least else 1.0

    @cached_property
    def _as_given(self) -> float:
        return self._match(self._psf)

    @cached_property
    def _contrast(self) -> float:
        """At the coarse frequencies, where noise is no part of it."""
        seen, capture = self._binned.seen, self._binned.capture
        level = capture.abs().mean().square() * capture.numel() + 1e-30
        coarse = (self._ring - 8).abs() <= 4
        return float((seen.power[0] / seen.gain.clamp_min(1e-20))[coarse].nanmedian() / level)

    def _is_faintly_there(self) -> bool:
        """Only a slice of a deep scene bears one PSF's print, but chance explains even less."""
        seen = self._binned.seen
        levels = torch.stack([seen.power[0], seen.gain]).add(1e-20).log()
        printed, own = (levels - blur(levels, 3))[:, self._used]
        return bool(torch.cosine_similarity(printed, own, dim=0) * len(own) ** 0.5 > _BEYOND_CHANCE)

    def _best(self, scales: Iterable[float]) -> float:
        return float(max(scales, key=self._at))

    def _at(self, scale: float) -> float:
        return self._match(rescale(self._psf, scale))

    def _match(self, psf: Tensor) -> float:
        gain = squared(transfer_function(psf, self._binned.seen.grid))
        return float(torch.cosine_similarity(self._printed, self._pattern(gain[0]), dim=0))

    def _ring_mean(self, values: Tensor) -> Tensor:
        return (self._ring.flatten().bincount(values.flatten()) / self._count)[self._ring]

    def _pattern(self, power: Tensor) -> Tensor:
        level = (power + 1e-20).log()
        return (level - self._ring_mean(level))[self._used]

"""Whether a PSF explains a capture, and at which scale it does so best.

A mask passes some frequencies well and their neighbours badly. That pattern is its fingerprint,
and it is printed on the spectrum of every capture taken through it.
"""

import numpy as np
import torch
from torch import Tensor

from lineament.physics.convolution import rescale, squared, transfer_function
from lineament.solvers.binning import Binned
from lineament.solvers.spectrum import frequencies

_FEWEST_FREQUENCIES = 1000
_LEAST_PATTERN = 0.5
"""The spread of log |H|² within rings, below which a PSF has no fingerprint."""
_LEAST_MATCH = 0.12
_SCALES = (0.8, 0.85, 0.9, 0.95, 1.05, 1.11, 1.18, 1.25)
_CLEARLY_BETTER = 1.15


class Fingerprint:
    def __init__(self, binned: Binned) -> None:
        self._binned, seen = binned, binned.seen
        self._psf = binned.optics.psf.mean(0, keepdim=True)
        self._ring = (frequencies(seen.grid) * max(seen.grid) / 2).long()
        self._used = self._ring_mean((seen.gain / binned.spectra.ridge(seen.grid)[0]).log()) > 0
        # Any rectangle has power along the axes.
        self._used[:3] = self._used[-2:] = self._used[:, :3] = False
        self._printed = self._pattern(seen.power[0])
        self._legible = len(self._printed) >= _FEWEST_FREQUENCIES and bool(
            self._pattern(seen.gain).std() > _LEAST_PATTERN
        )

    def mismatch(self) -> str | None:
        """Why the PSF does not explain the capture; None if it does, or the capture cannot tell."""
        if not self._legible:
            return None
        as_given = self._match(1)
        best, scale = max(
            (self._match(s), s) for s in ((1,) if self._binned.optics.circular else _SCALES)
        )
        if best > max(_CLEARLY_BETTER * as_given, 2 * _LEAST_MATCH):
            return (
                f"the PSF does not explain the capture, but would at {scale:g} times its size: "
                "it was probably measured at another distance; try --refocus"
            )
        if as_given < _LEAST_MATCH:
            return "the PSF does not explain the capture; is it another camera's?"
        return None

    def best_scale(self) -> float:
        """From 0.7 to 1.4. A fine mask's fingerprint fits only within about a percent."""
        if not self._legible:
            return 1.0
        scale = max(np.exp(np.arange(-24, 24) * 0.015), key=self._match)
        for step in (0.005, 0.0015):
            scale = max(scale * np.exp(np.arange(-2, 3) * step), key=self._match)
        return float(scale) if self._match(scale) > 1.02 * self._match(1) else 1.0

    def _match(self, scale: float) -> float:
        gain = squared(transfer_function(rescale(self._psf, scale), self._binned.seen.grid))
        return float(torch.cosine_similarity(self._printed, self._pattern(gain[0]), dim=0))

    def _ring_mean(self, values: Tensor) -> Tensor:
        ring = self._ring.flatten()
        return (ring.bincount(values.flatten()) / ring.bincount().clamp_min(1))[self._ring]

    def _pattern(self, power: Tensor) -> Tensor:
        level = (power + 1e-20).log()
        return (level - self._ring_mean(level))[self._used]

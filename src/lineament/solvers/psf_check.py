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
_SURE_MATCH = 0.16
_SCALES = (0.8, 0.85, 0.9, 0.95, 0.98, 1.02, 1.05, 1.11, 1.18, 1.25)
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
        if self._legible and self._match(1) < _LEAST_MATCH:
            return "the PSF does not explain the capture; is it another camera's?"
        return None

    def hints_at_other_scale(self) -> bool:
        """Whether a search for the scale is worth its time."""
        if not self._legible:
            return False
        as_given = self._match(1)
        return (
            as_given < _LEAST_MATCH or max(map(self._match, _SCALES)) > _CLEARLY_BETTER * as_given
        )

    def best_scale(self, surely: bool) -> float:
        """From 0.7 to 1.4. A fine mask's fingerprint fits only within about a percent.

        `surely` asks for a clear peak: of so many scales one fits a little by chance, and a radial
        mask fits at all of them.
        """
        if not self._legible:
            return 1.0
        scale = max(np.exp(np.arange(-24, 24) * 0.015), key=self._match)
        for step in (0.005, 0.0015):
            scale = max(scale * np.exp(np.arange(-2, 3) * step), key=self._match)
        least = 1.02 * self._match(1)
        if surely:
            beside = max(map(self._match, (1, 0.9 * scale, 1.1 * scale)))
            least = max(_CLEARLY_BETTER * beside, _SURE_MATCH)
        return float(scale) if self._match(scale) > least else 1.0

    def _match(self, scale: float) -> float:
        gain = squared(transfer_function(rescale(self._psf, scale), self._binned.seen.grid))
        return float(torch.cosine_similarity(self._printed, self._pattern(gain[0]), dim=0))

    def _ring_mean(self, values: Tensor) -> Tensor:
        ring = self._ring.flatten()
        return (ring.bincount(values.flatten()) / ring.bincount().clamp_min(1))[self._ring]

    def _pattern(self, power: Tensor) -> Tensor:
        level = (power + 1e-20).log()
        return (level - self._ring_mean(level))[self._used]

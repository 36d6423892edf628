"""Whether a PSF explains a capture.

A mask passes some frequencies well and their neighbours badly. That pattern is its fingerprint,
and it is printed on the spectrum of every capture taken through it.
"""

import cv2
import numpy as np
import torch
from torch import Tensor

from lineament.cameras.convolution import Convolve, transfer_function
from lineament.pixels import warp
from lineament.solvers.periodogram import Periodogram, squared
from lineament.solvers.spectrum import Spectra, frequencies

_FEWEST_FREQUENCIES = 1000
_LEAST_PATTERN = 0.5
"""The spread of log |H|² within rings, below which a PSF has no fingerprint."""
_LEAST_MATCH = 0.12
_SCALES = (0.8, 0.85, 0.9, 0.95, 1.05, 1.11, 1.18, 1.25)
_CLEARLY_BETTER = 1.15


def mismatch(optics: Convolve, seen: Periodogram, spectra: Spectra) -> str | None:
    """Why the PSF does not explain the capture; None if it does, or if the capture cannot tell."""
    ring = (frequencies(seen.grid) * max(seen.grid) / 2).long()
    count = ring.flatten().bincount().clamp_min(1)

    def ring_mean(values: Tensor) -> Tensor:
        return (ring.flatten().bincount(values.flatten()) / count)[ring]

    used = ring_mean((seen.gain / spectra.ridge(seen.grid)[0]).log()) > 0
    used[:3] = used[-2:] = used[:, :3] = False  # Any rectangle has power along the axes.

    def pattern(power: Tensor) -> Tensor:
        level = (power + 1e-20).log()
        return (level - ring_mean(level))[used]

    if used.sum() < _FEWEST_FREQUENCIES or pattern(seen.gain).std() < _LEAST_PATTERN:
        return None
    printed = pattern(seen.power[0])

    def match(scale: float) -> float:
        gain = squared(transfer_function(_scaled(optics.psf.mean(0, True), scale), seen.grid))
        return float(torch.cosine_similarity(printed, pattern(gain[0]), dim=0))

    as_given = match(1)
    best, scale = (0.0, 1.0) if optics.circular else max((match(s), s) for s in _SCALES)
    if best > max(_CLEARLY_BETTER * as_given, 2 * _LEAST_MATCH):
        return (
            f"the PSF does not explain the capture; it would at {scale:g} times its size, "
            "so it was probably measured at another distance"
        )
    if as_given < _LEAST_MATCH:
        return "the PSF does not explain the capture; is it another camera's?"
    return None


def _scaled(psf: Tensor, scale: float) -> Tensor:
    _, height, width = psf.shape
    rest = 1 - 1 / scale
    matrix = np.array([[1 / scale, 0, rest * (width // 2)], [0, 1 / scale, rest * (height // 2)]])
    return psf if scale == 1 else warp(psf, matrix, (height, width), cv2.BORDER_CONSTANT)

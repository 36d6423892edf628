"""A mask at true size: its pattern, its PSF with diffraction, and its drawing for the workshop."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lineament.cameras.masks import make_mask, zone_mask
from lineament.errors import SettingsError
from lineament.options import Mask
from lineament.pixels import Size

_BANDS = ((0.59, 0.61, 0.63), (0.51, 0.535, 0.56), (0.44, 0.46, 0.48))
"""Micrometres: three wavelengths each for red, green and blue."""
_DRAWN_FINER = 4
"""Curved patterns are drawn on cells this much finer than their smallest feature."""
_LEAST_CELLS, _MOST_SAMPLES = 1024, 4096


@dataclass(frozen=True)
class Design:
    """All lengths are in micrometres.

    Attributes:
        mask: The kind of pattern.
        sensor: Height and width, in pixels.
        pitch: From one pixel to the next.
        width: Of the square mask.
        feature: Its smallest opening.
        gap: From the mask to the sensor.
        distance: From the face to the mask.
        constant: Of a zone plate that is open where cos(π r² / constant²) > 0. It sets `feature`.
    """

    mask: Mask
    sensor: Size
    pitch: float
    width: float
    feature: float
    gap: float
    distance: float
    seed: int = 0
    constant: float | None = None

    def __post_init__(self) -> None:
        if self.constant is not None:
            if self.mask != "zone" or not 0 < self.constant < self.width / 2:
                raise SettingsError("a constant is a zone plate's, and less than half its width")
            object.__setattr__(self, "feature", min(self.constant**2 / self.width, self.width / 8))
        for name in ("pitch", "width", "feature", "gap", "distance"):
            if not 0 < getattr(self, name) < math.inf:
                raise SettingsError(f"{name} must be positive")
        if not 7 <= self.width / self.feature <= 1024:
            raise SettingsError("the mask must be from 7 to 1024 features wide")

    @cached_property
    def pattern(self) -> tuple[Tensor, float]:
        """(n, n) cells, 1 where open, and the side of each."""
        finer = 1 if self.mask in ("random", "mura", "mls") else _DRAWN_FINER
        count = int(self.width / self.feature) * finer
        if self.constant:  # Exactly as wide as stated, and finely drawn however few its rings are.
            count = max(count, _LEAST_CELLS)
            reach = self.width * (count - 1) / count / 2
            return zone_mask(count, (reach / self.constant) ** 2 / 2)[0], self.width / count
        cells = make_mask(self.mask, count, finer, self.seed)
        return (cells[0] > 0.5).float(), self.feature / finer

    def psf(self) -> Tensor:
        """(3, H, W) in sensor pixels: the sensor's size, or more if the mask's shadow is larger.

        Fresnel's scaling theorem turns a point at a finite distance into a plane wave over a
        shorter gap, with the pattern magnified.
        """
        cells, side = self.pattern
        magnification = 1 + self.gap / self.distance
        pixel, gap = self.pitch / magnification, self.gap / magnification
        span = len(cells) * side + 8 * _BANDS[0][-1] * gap / self.feature  # With room to diffract.
        pixels = cv2.getOptimalDFTSize(math.ceil(span / pixel))
        finer = math.ceil(4 * pixel / self.feature)
        if pixels * finer > _MOST_SAMPLES:
            raise SettingsError(
                f"this mask needs more than {_MOST_SAMPLES} samples across; bin the sensor's pixels"
            )
        count, step = pixels * finer, pixel / finer
        # The share of each sample that each cell covers, with the axis in the middle of a pixel.
        edges = (torch.arange(count + 1) / finer - pixels // 2 - 0.5) * pixel
        borders = (torch.arange(len(cells) + 1) - len(cells) / 2) * side
        cover = (
            edges[1:, None].minimum(borders[1:]) - edges[:-1, None].maximum(borders[:-1])
        ).clamp_min(0) / step
        spectrum = torch.fft.fft2(cover @ cells @ cover.T)
        frequency = torch.fft.fftfreq(count, step).square()

        def intensity(wavelength: float) -> Tensor:
            phase = torch.exp(-1j * math.pi * wavelength * gap * frequency)
            return torch.fft.ifft2(spectrum * phase[:, None] * phase).abs().square()

        psf = F.avg_pool2d(
            torch.stack([torch.stack([*map(intensity, band)]).mean(0) for band in _BANDS]), finer
        )
        height, width = (max(length, pixels) for length in self.sensor)
        top, left = height // 2 - pixels // 2, width // 2 - pixels // 2
        return F.pad(psf / psf.max(), (left, width - pixels - left, top, height - pixels - top))

    def svg(self) -> str:
        """Black is opaque, and reaches 5 mm beyond the pattern; what is not drawn is open."""
        cells, side = self.pattern
        margin = math.ceil(5000 / side)
        closed = np.pad(1 - cells.numpy(), margin, constant_values=1)
        total = len(closed)
        steps = np.diff(np.pad(closed[margin:-margin], ((0, 0), (1, 1))))
        starts, ends = np.argwhere(steps > 0), np.argwhere(steps < 0)[:, 1]
        runs = [
            f"M{x} {y + margin}H{end}v1H{x}z"
            for (y, x), end in zip(starts.tolist(), ends.tolist(), strict=True)
        ]
        frame = f"M0 0H{total}v{margin}H0zM0 {total - margin}H{total}v{margin}H0z"
        size = f"{total * side / 1000:.4f}mm"
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{size}" height="{size}" '
            f'viewBox="0 0 {total} {total}">\n'
            f'<path shape-rendering="crispEdges" d="{frame}{"".join(runs)}"/>\n</svg>\n'
        )

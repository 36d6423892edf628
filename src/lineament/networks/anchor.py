"""The anchor: how much of what the refiner's guess leaves unexplained to put back, band by band.

A residual may be detail that the refiner lost, or noise that it rightly removed. Its spectrum
tells which.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import torch
from torch import Tensor, nn

from lineament.networks.layers import silent
from lineament.networks.refiner import SIZE
from lineament.pixels import oval
from lineament.solvers.spectrum import frequencies, from_axes, to_axes

BANDS = 20
_REACH = 0.8
"""The last band ends at so many cycles for each pixel of the scale."""


@cache
def _window() -> Tensor:
    """Over the face, and nothing at the edges."""
    return oval(torch.linspace(0, 1, SIZE), row=0.54, across=0.34, down=0.37)


@dataclass(frozen=True, eq=False)
class Evidence:
    """Two corrections that the capture suggests for a guess, each (C, 256, 256)."""

    corrections: tuple[Tensor, Tensor]
    guess: Tensor
    scale: float
    """Pixels across the face, by which the bands are laid out."""

    @cached_property
    def band(self) -> Tensor:
        """Of each frequency; `BANDS` for those beyond the last."""
        place = frequencies((SIZE, SIZE)) * SIZE / (_REACH * self.scale)
        return (place * BANDS).long().clamp_max(BANDS)

    def moments(self, third: Tensor) -> Tensor:
        """(2, BANDS, 3, 3): products of the corrections and `third`, in brightness and hue."""
        axes = torch.stack([to_axes(x.expand(3, -1, -1)) for x in (*self.corrections, third)])
        inside = self.band < BANDS
        spectra = torch.fft.rfft2(axes * _window(), norm="ortho")[..., inside]
        products = (spectra[:, None] * spectra.conj()).real
        products = torch.stack([products[:, :, 0], products[:, :, 1:].sum(2)])
        sums = products.new_zeros(2, 3, 3, BANDS).index_add_(3, self.band[inside], products)
        return sums.movedim(3, 1)

    def summary(self, hints: Tensor) -> Tensor:
        """What the anchor reads."""
        moments = self.moments(self.guess - self.guess.mean((1, 2), keepdim=True))
        power = moments.diagonal(0, 2, 3) + 1e-9
        alike = (moments / (power[..., None] * power[..., None, :]).sqrt())[
            0, :, [0, 0, 1], [1, 2, 2]
        ]
        count = self.band.flatten().bincount(minlength=BANDS + 1)[:BANDS, None] + 1
        levels = (power * (self.scale / SIZE) ** 2 / count + 1e-8).log() / 3 + 3
        size = torch.tensor([self.scale / 48]).log()
        return torch.cat([levels[0].flatten(), levels[1, :, 0], 2 * alike.flatten(), hints, size])

    def applied(self, gains: Tensor) -> Tensor:
        """The guess, corrected by gains of (2, BANDS, 2)."""
        padded = nn.functional.pad(gains[[0, 1, 1][: len(self.guess)]], (0, 0, 0, 1))
        change = sum(
            torch.fft.rfft2(to_axes(correction)) * padded[:, self.band, index]
            for index, correction in enumerate(self.corrections)
        )
        return self.guess + from_axes(torch.fft.irfft2(change))


class Anchor(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(7 * BANDS + 3, 128),
            nn.SiLU(),
            nn.Linear(128, 128),
            nn.SiLU(),
            silent(nn.Linear(128, 4 * BANDS)),
        )

    def forward(self, summary: Tensor) -> Tensor:
        """(N, 2, BANDS, 2): for brightness and hue, each band's gain on each correction."""
        return self.layers(summary).unflatten(1, (2, BANDS, 2))

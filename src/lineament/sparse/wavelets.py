"""The dual-tree complex wavelet transform (Kingsbury; Selesnick), with periodic edges.

Two orthonormal wavelet trees run side by side along each axis. Their wavelets form a Hilbert
pair, so that together they give complex coefficients whose size barely changes when the picture
shifts, in six orientations.

The filters are designed here, in the frequency domain: Daubechies' maximally flat magnitude, with
a linear phase. Delays of 1/4 and 3/4 of a sample make the pair exact, and each tree stays
orthonormal.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

_MOMENTS = 4
_FIRST_DELAYS, _LATER_DELAYS = (0.0, 1.0), (0.25, 0.75)


@dataclass(frozen=True, eq=False)
class Pyramid:
    bands: list[Tensor]
    """Finest first, each complex (..., 6, H/2ˡ, W/2ˡ), one per orientation."""
    low: Tensor
    """(..., 2, 2, h, w): what is left in each of the four pairs of trees."""


@lru_cache(maxsize=32)
def _analysis(length: int, delays: tuple[float, float]) -> Tensor:
    """(2, length, length): each tree's orthogonal matrix, low-pass rows above high-pass rows."""
    angle = 2 * math.pi * torch.fft.fftfreq(length, dtype=torch.float64)
    mirror = angle - math.pi * torch.where(angle >= 0, 1, -1)

    def low_pass(angle: Tensor, delay: float) -> Tensor:
        y = (angle / 2).sin().square()
        flat = sum(math.comb(_MOMENTS - 1 + k, k) * y**k for k in range(_MOMENTS))
        return torch.polar((2 * (1 - y) ** _MOMENTS * flat).sqrt(), -delay * angle)

    index = (torch.arange(length) - torch.arange(0, length, 2)[:, None]) % length
    trees = []
    for delay in delays:
        high_pass = torch.exp(-1j * angle) * low_pass(mirror, delay).conj()
        if delays == _FIRST_DELAYS:  # Here the second tree is simply the first, a sample later.
            high_pass = torch.exp(-1j * angle * (1 + delay)) * low_pass(mirror, 0)
        taps = torch.fft.ifft(torch.stack([low_pass(angle, delay), high_pass])).real
        trees.append(taps[:, index].flatten(0, 1))
    matrices = torch.stack(trees)
    return matrices.where(matrices.abs() > 1e-12, 0).float()


def _matrices(height: int, width: int, level: int) -> tuple[Tensor, Tensor]:
    delays = _LATER_DELAYS if level else _FIRST_DELAYS
    return _analysis(height, delays)[:, None], _analysis(width, delays)[None]


def forward(pictures: Tensor, levels: int) -> Pyramid:
    """Of (..., H, W), both multiples of 2**levels. The transform keeps energy."""
    low, bands = pictures[..., None, None, :, :] / 2, []
    for level in range(levels):
        rows, columns = _matrices(low.shape[-2], low.shape[-1], level)
        top, bottom = (rows @ low @ columns.mT).chunk(2, dim=-2)
        (low, across), (down, diagonal) = top.chunk(2, dim=-1), bottom.chunk(2, dim=-1)
        aa, ab, ba, bb = torch.stack([down, diagonal, across], dim=-3).flatten(-5, -4).unbind(-4)
        pairs = [torch.complex(aa - bb, ab + ba), torch.complex(aa + bb, ab - ba)]
        bands.append(torch.cat(pairs, dim=-3) / math.sqrt(2))
    return Pyramid(bands, low)


def inverse(pyramid: Pyramid) -> Tensor:
    low = pyramid.low
    for level, band in reversed(list(enumerate(pyramid.bands))):
        p, q = (band / math.sqrt(2)).chunk(2, dim=-3)
        trees = torch.stack(
            [p.real + q.real, p.imag + q.imag, p.imag - q.imag, q.real - p.real], -4
        )
        down, diagonal, across = trees.unflatten(-4, (2, 2)).unbind(-3)
        whole = torch.cat([torch.cat([low, across], -1), torch.cat([down, diagonal], -1)], -2)
        rows, columns = _matrices(whole.shape[-2], whole.shape[-1], level)
        low = rows.mT @ whole @ columns
    return low.sum((-4, -3)) / 2

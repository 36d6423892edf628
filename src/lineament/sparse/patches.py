"""Overlapping patches of high-frequency wavelet coefficients, one row per patch."""

import torch
from torch import Tensor
from torch.nn import functional as F

from lineament.pixels import Size

LEVELS = 2
_REALS = 12
"""Six orientations, real and imaginary."""
CELL_VALUES = _REALS * 5
"""A cell is one place at the coarser level, and the four places under it at the finer."""


def to_cells(bands: list[Tensor]) -> Tensor:
    """(60, h, w) from one picture's two levels."""
    fine, coarse = (torch.cat([band.real, band.imag]) for band in bands)
    return torch.cat([coarse, F.pixel_unshuffle(fine, 2)])


def from_cells(cells: Tensor) -> list[Tensor]:
    levels = F.pixel_shuffle(cells[_REALS:], 2), cells[:_REALS]
    return [torch.complex(*level.chunk(2)) for level in levels]


def cut(cells: Tensor, side: int) -> Tensor:
    """Every `side`×`side` patch."""
    return F.unfold(cells, side).T


def join(patches: Tensor, size: Size, side: int) -> Tensor:
    """The sum of the patches, each in its place."""
    return F.fold(patches.T, size, side)

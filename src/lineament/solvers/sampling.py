"""What recorders and players do to a grid: interlacing, and a zoom that repeats pixels."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from lineament.physics.convolution import squared
from lineament.pixels import size_of, to_grey
from lineament.solvers.jpeg import BLOCK
from lineament.solvers.periodogram import taper

_COMB = 5.0
"""How many times more power alternate rows must have than slightly coarser detail."""
_LEAST_ZOOM = 1.9
_STEPPED, _STEPPED_ON_BLOCKS = 8.0, 80.0
"""How many times more the cells must differ than the pixels within them. JPEG makes steps too."""


def is_interlaced(picture: Tensor) -> bool:
    """Whether its odd rows show another moment than its even ones."""
    rows, columns = size_of(picture)
    if min(rows, columns) < 12:
        return False
    grey = to_grey(picture)[0, : rows // 2 * 2]
    power = squared(torch.fft.rfft2((grey - grey.mean()) * taper(size_of(grey))))
    # A comb is a coarse picture, the fields' difference, moved to the highest frequency.
    power = power[:, 1:6].mean(1)
    distance = (torch.arange(len(grey)) - len(grey) // 2).abs()
    comb, beside = (power[x].mean() for x in (distance <= 1, (distance / rows - 0.17).abs() < 0.08))
    return bool(comb > _COMB * beside + 1e-3)


@dataclass(frozen=True)
class Zoom:
    """Square cells of one colour each.

    Attributes:
        factor: Their side, in pixels.
        origin: Where the first one starts, as x + iy, with the picture's corner at 0.
    """

    factor: float
    origin: complex

    def undone(self, picture: Tensor) -> Tensor:
        """One pixel for each cell."""
        height, width = size_of(picture)
        down, across = self._means(height, self.origin.imag), self._means(width, self.origin.real)
        return down @ picture @ across.T

    def _means(self, length: int, start: float) -> Tensor:
        """A pixel on a border may belong to either cell, so the middle counts most."""
        middles = start + self.factor * (
            torch.arange(math.ceil((length - start) / self.factor)) + 0.5
        )
        distance = (torch.arange(length) + 0.5 - middles.clamp(0.5, length - 0.5)[:, None]).abs()
        weights = (self.factor / 2 - 0.2 - distance).clamp(0, 1)
        return weights / weights.sum(1, keepdim=True)


def find_zoom(picture: Tensor, fewest_cells: int = 8) -> Zoom | None:
    """An enlargement by nearest neighbour, whether or not it was compressed afterwards."""
    grey = to_grey(picture)[0]
    if min(grey.shape) < _LEAST_ZOOM * fewest_cells + 1:
        return None
    steps = [grey.diff(dim=dim).square().mean(1 - dim) for dim in (1, 0)]
    count = 32 * max(grey.shape)
    # Step i lies at i + 1. Its root keeps one strong edge from drowning the rest.
    marks = [torch.cat([x[:1] * 0, x.sqrt() - x.sqrt().mean()]) for x in steps]
    waves = torch.stack([torch.fft.rfft(x, count) for x in marks])
    strength = waves.abs().prod(0)
    strength[: count * fewest_cells // min(grey.shape)] = 0
    # Every multiple of the cells' frequency is about as strong, and the lowest is the true one.
    first = int((strength >= 0.6 * strength.max()).int().argmax())
    peak = first + int(strength[first : first + 32].argmax())
    if not peak or (factor := count / peak) < _LEAST_ZOOM:
        return None
    starts = (-waves[:, peak].angle() / math.tau * factor + 0.5) % factor - 0.5
    least = _STEPPED_ON_BLOCKS if abs(factor / BLOCK - 1) < 0.01 else _STEPPED
    for step, start in zip(steps, starts, strict=True):
        place = (torch.arange(len(step)) + 1 - start + factor / 2) % factor - factor / 2
        if not step[place.abs() < 0.4].mean() > least * step[place.abs() > 0.6].mean() + 1e-6:
            return None
    across, down = (start - factor * (start > 0.5) for start in starts.tolist())
    return Zoom(factor, complex(across, down))

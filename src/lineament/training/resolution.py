"""What a measured face is worth, given the truth. The refiner learns to tell that without it."""

import math
from functools import cache

import torch
from torch import Tensor

from lineament.networks.refiner import SIZE
from lineament.physics.convolution import squared
from lineament.pixels import to_grey

_SIDE = 160
_INNER = slice(68, 68 + _SIDE), slice(48, 48 + _SIDE)
_EDGES = (0, 4, 7, 10, 13, 16, 20, 24, 29, 35, 42, 50, 60, 75, 95, 128)
"""Of the bands, in cycles per face."""
_DIRECTIONS = 4


@torch.compiler.disable  # It has no complex numbers.
def supported_resolution(measured: Tensor, truth: Tensor) -> Tensor:
    """The pixels across each face that its inner part is worth, in the worst direction.

    That is twice the area under the squared coherence of the two. Exposure and sharpening leave
    coherence as it is, and only noise, aliasing and what was lost lower it.
    """
    window, sectors, widths = _bands(measured.device)
    pair = torch.stack([to_grey(x[..., *_INNER])[:, 0] for x in (measured, truth)])
    seen, true = torch.fft.rfft2((pair - pair.mean((2, 3), keepdim=True)) * window).flatten(2)
    shared, own, whole = (
        (x @ sectors).unflatten(1, (_DIRECTIONS, -1))
        for x in ((seen * true.conj()).real, squared(seen), squared(true))
    )
    coherence = shared.clamp_min(0).square() / (own * whole + 1e-12)
    return (2 * coherence @ widths).amin(1).clamp_min(2)


@cache
def _bands(device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """A window; each frequency's weight in each direction's bands; and the bands' widths."""
    window, edges = torch.hann_window(_SIDE, periodic=False).sqrt(), torch.tensor(_EDGES).float()
    axes = torch.fft.fftfreq(_SIDE) * SIZE, torch.fft.rfftfreq(_SIDE) * SIZE
    down, across = (axis.reshape(-1, 1) for axis in torch.meshgrid(*axes, indexing="ij"))
    radius, turns = torch.hypot(down, across), torch.arange(_DIRECTIONS) * math.pi / _DIRECTIONS
    rings = (radius > edges[:-1].clamp_min(2)) * (radius <= edges[1:]) * radius.square()
    sectors = (torch.atan2(down, across) - turns).cos()[..., None] ** 8 * rings[:, None]
    return (
        (window[:, None] * window).to(device),
        sectors.flatten(1).to(device),
        edges.diff().to(device),
    )

"""One picture from many registered frames of an ordinary camera.

    x = argmin Σₖ |wₖ (yₖ − Sₖ x)|² + λ |∇²x|²

Every frame samples the same blurred scene, each at its own places (Sₖ). Solving for that scene on a
finer grid averages the noise away and undoes aliasing. The lens's blur is unknown; it stays in,
and the refiner removes it as it does from one frame.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from lineament.pixels import Size, size_of
from lineament.solvers.conjugate import conjugate_gradients

_SMOOTHNESS = 0.1
_STEPS = 12


@dataclass(frozen=True, eq=False)
class Registered:
    pixels: Tensor
    matrix: NDArray[np.float64]
    """(2, 3): from these pixels to the fused picture's."""
    weight: Tensor | None = None
    """(1, h, w): how far each pixel shows what the first frame shows."""


def fuse_frames(frames: list[Registered], start: Tensor) -> Tensor:
    """The scene on the grid of `start`, a first guess that stays wherever no frame looks."""
    size = size_of(start)
    places, values, weights = (
        torch.cat(parts, -1) for parts in zip(*map(_samples, frames), strict=True)
    )
    inside = ((places >= 0) & (places < torch.tensor(size[::-1])[:, None] - 1)).all(0)
    values, weights = values[:, inside], weights[inside]
    index, taps = _bilinear(places[:, inside], size)

    def sample(x: Tensor) -> Tensor:
        return (x.flatten(1).index_select(1, index).unflatten(1, (4, -1)) * taps).sum(1)

    def spread(y: Tensor) -> Tensor:
        total = y.new_zeros(len(y), size[0] * size[1])
        return total.index_add_(1, index, ((y * weights)[:, None] * taps).flatten(1)).unflatten(
            1, size
        )

    def bend(x: Tensor) -> Tensor:
        return _SMOOTHNESS * _laplacian(_laplacian(x))

    diagonal = 0.6 * spread(torch.ones(1, len(weights))) + 20 * _SMOOTHNESS
    target = spread(values - sample(start)) - bend(start)
    change = conjugate_gradients(
        lambda x: spread(sample(x)) + bend(x), target, lambda x: x / diagonal, _STEPS, 0
    )
    return start + change


def _samples(frame: Registered) -> tuple[Tensor, Tensor, Tensor]:
    """Where each pixel lies in the fused picture, as (2, n); its values; and its weight."""
    height, width = size_of(frame.pixels)
    y, x = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
    places = (
        torch.from_numpy(frame.matrix).float() @ torch.stack([x, y, x * 0 + 1]).flatten(1).float()
    )
    weight = torch.ones(height * width) if frame.weight is None else frame.weight.flatten()
    return places, frame.pixels.flatten(1), weight


def _bilinear(places: Tensor, size: Size) -> tuple[Tensor, Tensor]:
    """The flat indices (4n) and weights (4, n) of the pixels around each place."""
    (left, top), (across, down) = places.long(), places.frac()
    index = top * size[1] + left + torch.tensor([0, 1, size[1], size[1] + 1])[:, None]
    taps = torch.stack([1 - down, down])[:, None] * torch.stack([1 - across, across])
    return index.flatten(), taps.flatten(0, 1)


def _laplacian(x: Tensor) -> Tensor:
    padded = F.pad(x, (1, 1, 1, 1), "replicate")
    return (
        padded[:, 2:, 1:-1]
        + padded[:, :-2, 1:-1]
        + padded[:, 1:-1, 2:]
        + padded[:, 1:-1, :-2]
        - 4 * x
    )

"""The closed form for a separable camera, y = L x Rᵀ + noise."""

import numpy as np
import torch
from torch import Tensor

from lineament.physics import Separable
from lineament.pixels import size_of
from lineament.solvers.spectrum import from_axes, to_axes

_RATIOS = torch.logspace(-18, 0, 55, dtype=torch.float64)
"""Noise over scene power, as a share of the camera's strongest gain."""


Modes = tuple[Tensor, Tensor, Tensor]
Solved = tuple[Tensor, float, float]
"""The scene's light, the noise in it, and the noise in the capture."""


class SeparableSolver:
    """The scene's spectrum is taken to fall as 1/f^1.5 along each axis. One SVD per axis then makes
    the whole problem diagonal, and the ridge is the one that makes the capture most likely.

    A mask of open and closed cells is one of ±1 plus a constant. Signed matrices describe only the
    first part, so the means of rows and columns, which hold the second, are left out.
    """

    def __init__(self, optics: Separable) -> None:
        self._optics = optics
        sides = [x.reshape(-1, *size_of(x)) for x in (optics.left, optics.right)]
        self._is_signed = all(x.mean() < 0.5 * x.abs().mean() for x in sides)
        sides = [x - x.mean(1, keepdim=True) * self._is_signed for x in sides]
        count = max(map(len, sides))
        left, right = ([*map(_modes, side)] * (count // len(side)) for side in sides)
        self._planes = list(zip(left, right, strict=True))

    def __call__(self, capture: Tensor) -> Solved:
        capture = self._kept(capture)
        if len(self._planes) == 1:
            return _solve(capture, *self._planes[0])
        planes = zip(capture.expand(len(self._planes), -1, -1), self._planes, strict=True)
        lights, noises, sensors = zip(
            *(_solve(x[None], *modes) for x, modes in planes), strict=True
        )
        light = torch.cat([lights[0], torch.stack(lights[1:-1]).mean(0), lights[-1]])
        return light, float(np.mean(noises)), float(np.mean(sensors))

    def unexplained(self, scene: Tensor, capture: Tensor) -> Tensor:
        return self._kept(capture - self._optics(scene))

    def _kept(self, capture: Tensor) -> Tensor:
        for dim in (1, 2) if self._is_signed else ():
            capture = capture - capture.mean(dim, keepdim=True)
        return capture


def _solve(capture: Tensor, rows: Modes, columns: Modes) -> Solved:
    (left, down, to_rows), (right, across, to_columns) = rows, columns
    values = to_axes(capture).double()
    projected = left.T @ values @ right
    gain = (down[:, None] * across).square()
    unexplained = (values - left @ projected @ right.T).square().sum((1, 2))
    count = values[0].numel()

    def noise_and_cost(ridge: Tensor) -> Tensor:
        spread = 1 + gain / ridge
        noise = ((projected.square() / spread).sum((1, 2)) + unexplained) / count + 1e-60
        return torch.stack([noise, count * noise.log() + spread.log().sum()])

    ridges = _RATIOS * gain.max()
    noises, costs = torch.stack([noise_and_cost(ridge) for ridge in ridges]).unbind(1)
    best = costs.argmin(0)
    noise = noises[best, torch.arange(len(best))][:, None, None]
    response = gain.sqrt() / (gain + ridges[best][:, None, None])
    scene = to_rows @ (projected * response) @ to_columns.T
    passed = (
        noise * response.square() * to_rows.square().mean(0)[:, None] * to_columns.square().mean(0)
    )
    return (
        from_axes(scene).float(),
        float(passed.sum((1, 2)).mean().sqrt()),
        float(noise.mean().sqrt()),
    )


def _modes(matrix: Tensor) -> Modes:
    """The SVD of the matrix times the root of the scene's covariance, and the way back."""
    length = matrix.shape[1]
    index = torch.arange(length, dtype=torch.float64)
    root = torch.cos(np.pi * (index[:, None] + 0.5) * index / length) * (index + 1) ** -0.75
    basis, singular, directions = torch.linalg.svd(matrix.double() @ root, full_matrices=False)
    return basis, singular, root @ directions.T

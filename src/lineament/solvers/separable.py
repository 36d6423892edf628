"""The closed form for a separable camera, y = L x Rᵀ + noise."""

import numpy as np
import torch
from torch import Tensor

from lineament.physics import Separable
from lineament.solvers.spectrum import from_axes, to_axes

_RATIOS = torch.logspace(-18, 0, 55, dtype=torch.float64)
"""Noise over scene power, as a share of the camera's strongest gain."""


def solve_separable(optics: Separable, capture: Tensor) -> tuple[Tensor, float, float]:
    """The scene's light, the noise in it, and the noise in the capture.

    The scene's spectrum is taken to fall as 1/f^1.5 along each axis. One SVD per axis then makes
    the whole problem diagonal, and the ridge is the one that makes the capture most likely.
    """
    (left, down, to_rows), (right, across, to_columns) = map(_modes, (optics.left, optics.right))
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


def _modes(matrix: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The SVD of the matrix times the root of the scene's covariance, and the way back."""
    length = matrix.shape[1]
    index = torch.arange(length, dtype=torch.float64)
    root = torch.cos(np.pi * (index[:, None] + 0.5) * index / length) * (index + 1) ** -0.75
    basis, singular, directions = torch.linalg.svd(matrix.double() @ root, full_matrices=False)
    return basis, singular, root @ directions.T

"""Preconditioned conjugate gradients."""

from collections.abc import Callable

import torch
from torch import Tensor

Operator = Callable[[Tensor], Tensor]
_PATIENCE = 4


def conjugate_gradients(
    operator: Operator, target: Tensor, guess_inverse: Operator, limit: int, tolerance: float
) -> Tensor:
    """Solve operator(x) = target, for a symmetric positive operator.

    It stops after `limit` steps, or once several steps in a row have each lowered
    xᵀ operator(x) − 2 xᵀ target by less than `tolerance`.
    """
    x, residual = torch.zeros_like(target), target
    direction = guess_inverse(residual)
    size = _dot(residual, direction)
    idle = 0
    for _ in range(limit):
        image = operator(direction)
        curvature = _dot(direction, image)
        if size <= 0 or curvature <= 0:
            break
        step = size / curvature
        x, residual = x.add_(direction, alpha=step), residual.add(image, alpha=-step)
        idle = idle + 1 if step * size < tolerance else 0
        if idle == _PATIENCE:
            break
        descent = guess_inverse(residual)
        previous, size = size, _dot(residual, descent)
        direction = descent.add(direction, alpha=size / previous)
    return x


def _dot(a: Tensor, b: Tensor) -> float:
    return float((a * b).sum())

"""Preconditioned conjugate gradients."""

from collections.abc import Callable

import torch
from torch import Tensor

LinearMap = Callable[[Tensor], Tensor]
_PATIENCE = 4


def conjugate_gradients(
    matrix: LinearMap,
    target: Tensor,
    steps: int,
    preconditioner: LinearMap = lambda x: x,
    tolerance: float = 0.0,
) -> Tensor:
    """Solve matrix(x) = target, for a symmetric positive matrix. Gradients pass through.

    Each (C, H, W) of a batch is a system of its own. With a `tolerance`, it stops once several
    steps in a row have each lowered xᵀ matrix(x) − 2 xᵀ target by less than that.
    """
    x, residual = torch.zeros_like(target), target
    direction = preconditioner(residual)
    size = dot(residual, direction)
    # A system that is solved to the last digit stands still: its steps would be rounding alone.
    least = size.detach() * torch.finfo(target.dtype).eps ** 2
    idle = 0
    for _ in range(steps):
        image = matrix(direction)
        curvature = dot(direction, image)
        moving = (size > least) & (curvature > 0)
        step = moving * size / curvature.where(moving, 1)
        x, residual = x.addcmul(direction, step), residual.addcmul(image, -step)
        idle = idle + 1 if tolerance and (step * size).max() < tolerance else 0
        if idle == _PATIENCE:
            break
        descent = preconditioner(residual)
        previous, size = size, dot(residual, descent)
        direction = descent.addcmul(direction, moving * size / previous.where(moving, 1))
    return x


def dot(a: Tensor, b: Tensor) -> Tensor:
    """(..., 1, 1, 1): the inner product of each pair of (C, H, W)."""
    return (a * b).sum((-3, -2, -1), keepdim=True)

"""Muon (Jordan and others, 2024): momentum, with all its singular values brought near one.

Torch's own always works in bfloat16, and on a CPU without it that is most of a training step.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from lineament.devices import autocast

_MOMENTUM, _DECAY = 0.95, 0.05
_ADAMS_SIZE = 0.2
"""The usual root mean square of AdamW's updates; matching it lets both share one rate."""
_QUINTIC = 3.4445, -4.775, 2.0315


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: list[Tensor]) -> None:
        super().__init__(matrices, {"lr": 0.0})

    def step(self, closure: Callable[[], float] | None = None) -> Any:
        (group,) = self.param_groups
        alike: dict[torch.Size, list[Tensor]] = {}
        for matrix in (m for m in group["params"] if m.grad is not None):
            alike.setdefault(matrix.shape, []).append(matrix)
            if not self.state[matrix]:
                self.state[matrix]["momentum_buffer"] = torch.zeros_like(matrix)
        for (
            shape,
            matrices,
        ) in alike.items():  # Together, since a GPU is slow to start each product.
            gradients = [m.grad for m in matrices if m.grad is not None]
            means = [self.state[matrix]["momentum_buffer"] for matrix in matrices]
            torch._foreach_lerp_(means, gradients, 1 - _MOMENTUM)
            ahead = torch.stack(gradients).lerp_(torch.stack(means), _MOMENTUM)
            with autocast(ahead.device):
                directions = _levelled(ahead).to(ahead, memory_format=torch.contiguous_format)
            size = _ADAMS_SIZE * max(shape) ** 0.5
            torch._foreach_mul_(matrices, 1 - group["lr"] * _DECAY)
            torch._foreach_add_(matrices, directions.unbind(), alpha=-group["lr"] * size)


def _levelled(matrices: Tensor) -> Tensor:
    """Five rounds of s → a·s + b·s³ + c·s⁵ on the singular values of (N, rows, columns)."""
    if matrices.shape[1] > matrices.shape[2]:
        return _levelled(matrices.mT).mT
    x, (a, b, c) = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7), _QUINTIC
    for _ in range(5):
        square = x @ x.mT
        x = x.baddbmm(square.baddbmm(square, square, beta=b, alpha=c), x, beta=a)
    return x

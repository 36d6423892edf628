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
        for matrix in (m for m in group["params"] if m.grad is not None):
            if not self.state[matrix]:
                self.state[matrix]["momentum_buffer"] = torch.zeros_like(matrix)
            mean = self.state[matrix]["momentum_buffer"]
            ahead = matrix.grad.lerp(mean.lerp_(matrix.grad, 1 - _MOMENTUM), _MOMENTUM)
            with autocast(matrix.device):
                direction = _levelled(ahead)
            size = _ADAMS_SIZE * max(matrix.shape) ** 0.5
            matrix -= group["lr"] * (size * direction + _DECAY * matrix)


def _levelled(matrix: Tensor) -> Tensor:
    """Five rounds of s → a·s + b·s³ + c·s⁵ on the singular values."""
    if len(matrix) > matrix.shape[1]:
        return _levelled(matrix.T).T
    x, (a, b, c) = matrix / (matrix.norm() + 1e-7), _QUINTIC
    for _ in range(5):
        square = x @ x.T
        x = x.addmm(square.addmm(square, square, beta=b, alpha=c), x, beta=a)
    return x

"""FISTA for least squares, with light that is never negative."""

from collections.abc import Callable

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lineament.physics import Operator
from lineament.physics.convolution import Surrounded, filtered, squared
from lineament.pixels import Size
from lineament.solvers.convergence import Convergence

_SETTLED = 3e-4
_POWER_STEPS = 20
Descent = Callable[[Tensor, Tensor], object]
"""Writes a scene, after one step down the gradient, into the second tensor."""


@torch.no_grad()
def fista(
    operator: Operator,
    capture: Tensor,
    weight: Tensor | float,
    steps: int | None = None,
    *,
    start: Tensor | None = None,
    valid: Tensor | None = None,
    support: Tensor | None = None,
    changes: list[float] | None = None,
) -> Tensor:
    """argmin |valid · (y − A x)|² + weight · |x|², with x ≥ 0, by accelerated projected gradients.

    The weight is a number, or one for each frequency of the scene's `rfft2`. The other arguments
    are `admm`'s.
    """

    def project(scene: Tensor) -> Tensor:
        return scene.clamp_min_(0) if support is None else scene.clamp_min_(0).mul_(support)

    x = torch.zeros_like(operator.adjoint(capture)) if start is None else start
    x = project(x.clone(memory_format=torch.contiguous_format))
    ridge = torch.as_tensor(weight).to(x)
    if isinstance(operator, Surrounded):
        descend = _by_transforms(operator, capture, ridge, valid)
    else:
        descend = _by_adjoint(operator, capture, ridge, valid, x)
    ahead, previous, convergence = x.clone(), x.clone(), Convergence(steps, _SETTLED)
    while True:
        x, previous = previous, x
        descend(ahead, x)
        if convergence.is_reached(project(x), previous):
            if changes is not None:
                changes += convergence.changes
            return x
        count = len(convergence.changes)
        torch.lerp(previous, x, 1 + count / (count + 3), out=ahead)


def _by_adjoint(
    operator: Operator, capture: Tensor, ridge: Tensor, valid: Tensor | None, like: Tensor
) -> Descent:
    probe = torch.rand(like.shape[-3:], generator=torch.Generator().manual_seed(0)).to(like)
    for _ in range(_POWER_STEPS):
        probe = operator.adjoint(operator(probe / probe.norm()))
    step = 1 / (1.05 * probe.norm() + ridge.max())

    def descend(x: Tensor, out: Tensor) -> Tensor:
        error = (operator(x) - capture) * (1 if valid is None else valid)
        prior = filtered(x, ridge) if ridge.dim() else ridge * x
        return out.copy_(x - step * (operator.adjoint(error) + prior))

    return descend


def _by_transforms(
    optics: Surrounded, capture: Tensor, ridge: Tensor, valid: Tensor | None
) -> Descent:
    """Four transforms are nearly all of a step, and OpenCV's take two thirds of torch's time."""
    grid, transfer, rows = optics.grid, optics.transfer, optics.size[0]
    step = 1 / float((squared(transfer) + ridge).max())
    forward, back = _packed(transfer, grid), _packed(-step * transfer.conj(), grid)
    shrink = _packed((1 - step * ridge).expand(transfer.shape[1:]), grid)
    keep = cv2.mulSpectrums(np.ones(grid, np.float32), shrink, 0)
    error, spectrum, work = np.zeros((3, *grid), np.float32)
    planes, window = capture.contiguous().numpy(), np.s_[:rows, : optics.size[1]]

    def descend(x: Tensor, out: Tensor) -> None:
        for channel, (plane, result) in enumerate(zip(x.numpy(), out.numpy(), strict=True)):
            own = channel % len(forward)
            cv2.dft(plane, spectrum)
            cv2.idft(cv2.mulSpectrums(spectrum, forward[own], 0, work), work, 0, rows)
            np.subtract(work[window], planes[channel], out=error[window])
            if valid is not None:
                error[window] *= valid[channel].numpy()
            np.multiply(spectrum, keep, out=spectrum)
            cv2.mulSpectrums(cv2.dft(error, work, 0, rows), back[own], 0, work)
            np.add(spectrum, work, out=spectrum)
            cv2.idft(spectrum, result)

    return descend


def _packed(half: Tensor, grid: Size) -> NDArray[np.float32]:
    """Half spectra in OpenCV's layout, divided by the area as its inverse transform is not."""
    planes = torch.fft.irfft2(half.to(torch.complex128), grid).view(-1, *grid).numpy()
    packed = np.stack([cv2.dft(plane) / plane.size for plane in planes])
    return packed.astype(np.float32).reshape(*half.shape[:-2], *grid)

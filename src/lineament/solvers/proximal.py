"""Solvers that need only an operator's normal equations. Gradients pass through both."""

from collections.abc import Callable

import torch
from torch import Tensor

from lineament.physics import Operator


def tikhonov(
    operator: Operator, capture: Tensor, weight: Tensor | float, steps: int = 50
) -> Tensor:
    """argmin |y − A x|² + weight · |x|².

    `steps` bounds the conjugate gradients, where there is no closed form.
    """
    return operator.solve_normal(operator.adjoint(capture), weight, steps)


def plug_and_play(
    operator: Operator,
    capture: Tensor,
    denoiser: Callable[[Tensor], Tensor],
    weight: Tensor | float,
    steps: int = 20,
    inner_steps: int = 10,
) -> Tensor:
    """ADMM with a denoiser as its prior (Venkatakrishnan, Bouman and Wohlberg, 2013).

        x = argmin |y − A x|² + weight · |x − (z − u)|²,   z = denoiser(x + u),   u += x − z

    Args:
        operator: A.
        capture: y.
        denoiser: From scenes to cleaner ones of the same shape.
        weight: The noise's variance in the capture, over the variance that the denoiser removes.
        steps: How often the denoiser runs.
        inner_steps: Of conjugate gradients in each, where there is no closed form.
    """
    x = clean = tikhonov(operator, capture, weight, 3 * inner_steps)
    dual = torch.zeros_like(x)
    for _ in range(steps):
        # Solving for the change lets a few inner steps build on all the earlier ones.
        pull = operator.adjoint(capture - operator(x)) + weight * (clean - dual - x)
        x = x + operator.solve_normal(pull, weight, inner_steps)
        clean = denoiser(x + dual)
        dual = dual + x - clean
    return clean

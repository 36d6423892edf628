"""The lasso for many signals at once:  argmin ½ |x − D α|² + λ |α|₁  for each row x."""

import torch
from torch import Tensor
from torch.nn import functional as F

_PENALTY = 8.0
"""ADMM's ρ, as a multiple of λ."""
_RELAXATION = 1.8
_CHECK_EVERY, _MOST_STEPS = 5, 2000


def lasso(signals: Tensor, atoms: Tensor, weight: float, tolerance: float = 1e-3) -> Tensor:
    """(N, K) codes for (N, M) signals and (K, M) atoms, by over-relaxed ADMM.

    It stops when five steps lower the summed cost by less than `tolerance` of it.
    """
    rho = _PENALTY * weight * float(atoms.square().sum(1).mean().sqrt())
    # (DᵀD + ρ)⁻¹ρ = 1 − V diag(shrink) Vᵀ, and V has no more columns than a signal has values.
    basis, singular, _ = torch.linalg.svd(atoms, full_matrices=False)
    shrink = (basis * (singular.square() / (singular.square() + rho))).T.contiguous()
    match = signals @ atoms.T / rho
    offset = _RELAXATION * (match - match @ basis @ shrink)
    state = torch.zeros_like(match)
    codes, cost = state, torch.inf
    for step in range(1, _MOST_STEPS + 1):
        reflected = 2 * codes - state
        state = torch.lerp(state, codes, _RELAXATION).add_(offset)
        state.addmm_(reflected @ basis, shrink, alpha=-_RELAXATION)
        codes = F.softshrink(state, weight / rho)
        if step % _CHECK_EVERY == 0:
            previous, cost = cost, lasso_cost(signals, atoms, codes, weight)
            if abs(previous - cost) <= tolerance * cost:
                break
    return codes


def lasso_cost(signals: Tensor, atoms: Tensor, codes: Tensor, weight: float) -> float:
    return float((signals - codes @ atoms).square().sum() / 2 + weight * codes.abs().sum())

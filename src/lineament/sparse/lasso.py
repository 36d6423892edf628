"""The lasso for many signals at once:  argmin ½ |x − D α|² + λ |α|₁  for each row x."""

import numpy as np
import torch
from torch import Tensor


def lasso(signals: Tensor, atoms: Tensor, weight: float, tolerance: float = 6e-4) -> Tensor:
    """(N, K) codes for (N, M) signals and (K, M) atoms; `tolerance` is a share of the cost."""
    from lineament.sparse.descent import descend  # Numba is slow to load.

    parts = atoms @ atoms.T, signals @ atoms.T, signals.square().sum(1)
    gram, matches, energies = (part.float().contiguous().numpy() for part in parts)
    return torch.from_numpy(descend(gram, matches, energies, np.float32(weight), tolerance))


def lasso_cost(signals: Tensor, atoms: Tensor, codes: Tensor, weight: float) -> float:
    return float((signals - codes @ atoms).square().sum() / 2 + weight * codes.abs().sum())

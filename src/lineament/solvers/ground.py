"""Clearing a linear solution's mottle from the parts of a scene that are dark."""

from torch import Tensor

from lineament.pixels import blur, size_of

_FEWEST = 0.01
_DARK, _LIT = 1.5, 4.0
"""In standard deviations of the error."""


def cleared(light: Tensor) -> Tensor:
    """Each colour, faded to black where its light is no more than the solution's error.

    Light cannot be negative, so the negative values are that error and nothing else.
    """
    smooth = blur(light, max(size_of(light)) / 200)
    below = smooth.clamp_max(0)
    count = (below < 0).sum((1, 2), keepdim=True).clamp_min(_FEWEST * below[0].numel())
    error = (below.square().sum((1, 2), keepdim=True) / count).sqrt() + 1e-20
    share = ((smooth / error - _DARK) / (_LIT - _DARK)).clamp(0, 1)
    return light.clamp_min(0) * share

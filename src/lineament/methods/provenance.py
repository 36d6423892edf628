"""A map of where a restored face's edges come from."""

import torch
from torch import Tensor

from lineament.methods.method import RestoredFace
from lineament.pixels import blur, resize, to_grey
from lineament.problems.problem import FULL, FaceProblem

_SIDE = 384
_FAINT = 1 / 255
"""A slope per pixel that is too slight to see, and so needs no explaining."""


def shares(problem: FaceProblem, restored: RestoredFace) -> Tensor:
    """(3, 384, 384), adding up to 1: synthesised, inferred and measured.

    A level's share is how much of the local squared gradient it explains, beyond the one before.
    """
    result = _slopes(restored.pixels)
    power = _power(result) + _FAINT**2

    def explained(picture: Tensor) -> Tensor:
        return (1 - _power(result - _slopes(picture)) / power).clamp(0, 1)

    known = explained(restored.pixels if restored.inferred is None else restored.inferred)
    measured = known
    if restored.level != "measured":
        side = min(max(round(1.5 * restored.resolution), 2), FULL)  # Beyond it lies only noise.
        measured = explained(resize(problem.measured_full, (side, side))).minimum(known)
    return torch.cat([1 - known, known - measured, measured])


def draw_map(problem: FaceProblem, restored: RestoredFace) -> Tensor:
    """The shares as red, green and blue, shaded by the face so that it can be made out."""
    colours = resize(shares(problem, restored), (FULL, FULL)).clamp(0, 1)
    return (0.2 + 0.8 * colours / colours.amax(0)) * (0.3 + 0.7 * to_grey(restored.pixels))


def _slopes(picture: Tensor) -> Tensor:
    return torch.cat(torch.gradient(resize(to_grey(picture), (_SIDE, _SIDE)), dim=(1, 2)))


def _power(slopes: Tensor) -> Tensor:
    return blur(slopes.square().sum(0, keepdim=True), 4)

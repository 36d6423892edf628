"""A map of where a restored face's edges come from."""

import torch
from torch import Tensor

from lineament.methods.method import RestoredFace
from lineament.methods.variants import expected_error
from lineament.pixels import blur, resize, to_grey
from lineament.problems.problem import FULL, FaceProblem

_SIDE = 384
_HATCHED = 12 / 255, 18 / 255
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
    """The shares as red, green and blue, shaded by the face, and hatched by its expected error."""
    colours = resize(shares(problem, restored), (FULL, FULL)).clamp(0, 1)
    drawn = (0.2 + 0.8 * colours / colours.amax(0)) * (0.3 + 0.7 * to_grey(restored.pixels))
    if restored.level == "measured":
        return drawn
    error = resize(expected_error(problem, restored.pixels, restored.resolution), (FULL, FULL))
    axis = torch.arange(FULL)
    for bound, slant in zip(_HATCHED, (1, -1), strict=True):
        drawn *= 1 - 0.6 * (error > bound) * ((axis + slant * axis[:, None]) % 16 < 3)
    return drawn


def _slopes(picture: Tensor) -> Tensor:
    return torch.cat(torch.gradient(resize(to_grey(picture), (_SIDE, _SIDE)), dim=(1, 2)))


def _power(slopes: Tensor) -> Tensor:
    return blur(slopes.square().sum(0, keepdim=True), 4)

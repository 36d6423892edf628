"""Joining the inferred face, below a cut in frequency, to the generator's detail above it."""

from functools import cache

import cv2
import torch
from torch import Tensor

from lineament.networks.refiner import SIZE
from lineament.pixels import blur, from_array, oval, resize, to_array, to_grey
from lineament.problems.problem import FULL

_CUT = 2.0
"""Times the measured resolution. A lower cut looks sharper, but starts to change the person."""
_ALIKE, _FAINT = 0.9, 0.01


def _cubic(picture: Tensor, height: int, width: int) -> Tensor:
    return from_array(cv2.resize(to_array(picture), (width, height), interpolation=cv2.INTER_CUBIC))


@cache
def _sharpening() -> Tensor:
    """(256, 256): undoes, along one axis, what enlarging and shrinking again would blur."""
    round_trip = resize(_cubic(torch.eye(SIZE)[None], FULL, SIZE), (SIZE, SIZE))[0]
    inverse: Tensor = torch.linalg.inv(round_trip.double()).float()  # The same on any threads.
    return inverse.where(inverse.abs() > 1e-7, 0)  # Denormal numbers would slow every product.


def enlarge(face: Tensor) -> Tensor:
    """256 pixels to 1024, such that shrinking the result gives the input back."""
    return _cubic(_sharpening() @ face @ _sharpening().T, FULL, FULL)


def fuse(
    inferred: Tensor,
    refined: Tensor,
    rendering: Tensor,
    resolution: float,
    detail: float,
    around: float,
) -> Tensor:
    """inferred + detail · likeness · high-pass(rendering − inferred), in brightness only.

    `around` is the share of that which is kept around the face.
    """
    cut = round(min(_CUT * resolution, max(SIZE, 1.2 * resolution)))
    drawn, known = resize(rendering, (cut, cut)), resize(to_grey(refined), (cut, cut))
    change = rendering - to_grey(inferred)
    change -= _cubic(resize(change, (cut, cut)), FULL, FULL)
    strength = detail * _emphasis(cut, around) * _likeness(drawn, known)
    return inferred + change.mul_(_cubic(strength, FULL, FULL))


def _emphasis(side: int, around: float) -> Tensor:
    """Most on the face, and none at the border, where the generator's padding draws a line."""
    axis = (torch.arange(side) + 0.5) / side
    face = oval(axis, row=0.54, across=0.34, down=0.39, steepness=3)
    inside = (50 * axis.minimum(1 - axis) - 0.4).clamp(0, 1)
    return (around + (1 - around) * face) * inside * inside[:, None]


def _likeness(drawn: Tensor, known: Tensor) -> Tensor:
    """Where the two differ just below the cut, what was drawn above it would be a ghost."""
    a, b = drawn - blur(drawn, 2), known - blur(known, 2)
    alike = (2 * blur(a * b, 2) + _FAINT**2) / (blur(a * a + b * b, 2) + _FAINT**2)
    return (alike / _ALIKE).clamp(0, 1)

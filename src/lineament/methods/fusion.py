"""Joining the inferred face, below a cut in frequency, to the generator's detail above it."""

from functools import cache

import cv2
import torch
from torch import Tensor

from lineament.methods.face import FULL
from lineament.networks.refiner import SIZE
from lineament.pixels import from_array, resize, to_array, to_grey

CUT = 2.5


def _cubic(picture: Tensor, height: int, width: int) -> Tensor:
    return from_array(cv2.resize(to_array(picture), (width, height), interpolation=cv2.INTER_CUBIC))


@cache
def _sharpening() -> Tensor:
    """(256, 256): undoes, along one axis, what enlarging and shrinking again would blur."""
    round_trip = resize(_cubic(torch.eye(SIZE)[None], FULL, SIZE), (SIZE, SIZE))[0]
    inverse: Tensor = torch.linalg.inv(round_trip)
    return inverse.where(inverse.abs() > 1e-7, 0)  # Denormal numbers would slow every product.


def enlarge(face: Tensor) -> Tensor:
    """256 pixels to 1024, such that shrinking the result gives the input back."""
    return _cubic(_sharpening() @ face @ _sharpening().T, FULL, FULL)


def fuse(
    inferred: Tensor, refined: Tensor, rendering: Tensor, resolution: float, detail: float
) -> Tensor:
    cut = round(min(CUT * resolution, max(SIZE, 1.2 * resolution)))
    change = rendering - to_grey(inferred)
    change -= _cubic(resize(change, (cut, cut)), FULL, FULL)
    return inferred + detail * change

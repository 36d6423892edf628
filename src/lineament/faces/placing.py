"""Putting an aligned face back where it came from."""

from dataclasses import dataclass
from functools import cache

import cv2
import torch
from torch import Tensor

from lineament.faces.alignment import Square, inverse
from lineament.pixels import Size, resize, warp

_MASK = 64


@dataclass(frozen=True, eq=False)
class Patch:
    """A face on a picture's own pixel grid."""

    window: tuple[slice, slice]
    pixels: Tensor
    weight: Tensor
    """(1, h, w): 1 on the face, fading to 0 around the head."""


@cache
def _head() -> Tensor:
    """An oval that fades out inside the square, and so spares its edges and the neighbours."""
    axis = (torch.arange(_MASK) + 0.5) / _MASK - 0.5
    reach = torch.hypot(axis / 0.42, axis[:, None] / 0.49)
    ramp = ((1 - reach) / 0.22).clamp(0, 1)
    return (ramp * ramp * (3 - 2 * ramp))[None]


def project(face: Tensor, square: Square, size: Size, fine: int = 1) -> Patch:
    """The face as it lies in a picture of this size; it costs what the face covers.

    Turning a few pixels blurs them. `fine` turns it at so many times the size, and shrinks it then.
    """
    rows, columns = square.window(size)
    square = square.rescaled(1, complex(columns.start, rows.start))
    shape = rows.stop - rows.start, columns.stop - columns.start
    side = min(max(round(fine * square.side), 1), face.shape[-1])
    matrix, larger = inverse(square.rescaled(fine).matrix(side)), (fine * shape[0], fine * shape[1])
    pixels = resize(warp(resize(face, (side, side)), matrix, larger), shape)
    weight = warp(_head(), inverse(square.matrix(_MASK)), shape, cv2.BORDER_CONSTANT)
    return Patch((rows, columns), pixels, weight.clamp(0, 1))

"""Putting an aligned face back where it came from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
import torch
from torch import Tensor

from lineament.faces.alignment import Square, inverse
from lineament.physics import Decimate, Operator, Shade, Warp
from lineament.pixels import Size, Window, resize, size_of, warp

_MASK = 64


@dataclass(frozen=True, eq=False)
class Patch:
    """A face on a picture's own pixel grid."""

    window: Window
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


def placement(squares: Sequence[Square], size: Size, face_side: int) -> Operator:
    """From an aligned face to (T, C, *size): that face in each square, on black.

    It is turned on a finer grid and shrunk then, so that it aliases as a camera's picture does.
    """
    factor = math.ceil(0.8 * face_side / squares[0].side)
    fine = factor * size[0], factor * size[1]
    matrices = np.stack([inverse(square.rescaled(factor).matrix(face_side)) for square in squares])
    turn = Warp(torch.from_numpy(matrices).float(), (face_side, face_side), fine, outside="border")
    placed = Shade(turn.inside(margin=-0.1)) @ turn
    return placed if factor == 1 else Decimate(fine, size) @ placed


def pasted(face: Tensor, square: Square, around: Tensor) -> Tensor:
    """A picture with all of an aligned face in place of what its square held."""
    rows, columns = square.window(size_of(around), margin=3)
    under, within = around[:, rows, columns], square.rescaled(1, complex(columns.start, rows.start))
    layer = torch.cat([face, torch.ones_like(face[:1])])
    layer = placement([within], size_of(under), face.shape[-1])(layer)[0]
    picture = around.clone()
    picture[:, rows, columns] = layer[:-1] + (1 - layer[-1:]) * under
    return picture

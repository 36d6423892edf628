"""Finding what an ordinary camera did to one face."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from lineament.faces.alignment import Square, between, crop, cut_out, upright_window
from lineament.faces.registration import Reference, is_plausible, weights_on
from lineament.physics import OneField
from lineament.physics.smears import Smear
from lineament.pixels import size_of, to_linear, warp
from lineament.solvers.jpeg import BLOCK
from lineament.solvers.sampling import find_zoom, is_interlaced
from lineament.solvers.smear_search import find_smear

_SURROUND = 0.3
"""Of a face's side: so much around it is kept, since a smear brings light from there."""
_DIM, _DARK, _WELL_LIT = 0.135, 0.105, 0.7
"""The inner face's highlights, as shares of white's light. Every training face, of whatever skin,
passes the first, where a gain sets in. It is whole at the second, three stops under the median."""
_MOST_GAIN = 256


@dataclass(frozen=True)
class Findings:
    """Lengths are in the pixels that are left once the zoom is undone."""

    zoom: float = 1.0
    interlaced: bool = False
    smear: Smear | None = None
    gain: float = 1.0
    """In light."""
    half_width: bool = False
    hidden: bool = False
    """On purpose, so nothing is undone."""


def exposure_gain(picture: Tensor, square: Square) -> float:
    """What a face that is far too dark needs, by its own highlights, such as glints."""
    inner = to_linear(crop(picture, square, 64)[:, 26:50, 20:44].amax(0).clamp_min(0))
    highlight = max(float(inner.quantile(0.997)), _WELL_LIT / _MOST_GAIN)
    share = min(max(math.log(_DIM / highlight) / math.log(_DIM / _DARK), 0), 1)
    return float((_WELL_LIT / highlight) ** share)


def examine(picture: Tensor, square: Square, known: Findings) -> tuple[Tensor, Square, Findings]:
    """The part around a face with its zoom and interlacing undone, and the square in that part.

    A player zooms last, and a lens smears first, so they are looked for in that order.
    """
    picture, square = cut_out(picture, square, _SURROUND * square.side, BLOCK)
    if zoom := find_zoom(picture):
        picture, square = zoom.undone(picture), square.rescaled(1 / zoom.factor, zoom.origin)
    if interlaced := is_interlaced(upright_window(picture, square.moved(scale=0.8))):
        picture = _woven(picture, square)
    smear = find_smear(upright_window(picture, square))
    factor = zoom.factor if zoom else 1.0
    return picture, square, replace(known, zoom=factor, interlaced=interlaced, smear=smear)


def _woven(picture: Tensor, square: Square) -> Tensor:
    """With the odd rows moved back to where the face was in the even ones.

    Wherever they still show something else, the even rows stand in for them.
    """
    size, even = size_of(picture), OneField()(picture)
    odd = warp(picture[:, 1::2], np.array([[1, 0, 0], [0, 0.5, -0.5]]), size)
    match = Reference(even, square).match(odd, square)
    if not is_plausible(match):
        return even
    share = weights_on(match, square, size) * (torch.arange(size[0])[:, None] % 2)
    return even.lerp(warp(odd, between(square, match.square), size), share)

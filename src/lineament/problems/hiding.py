"""Telling a face that was hidden on purpose: blurred out, pixelated or barred.

Such a face is far coarser than the head around it. A zoom or a blur of the whole picture is not.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lineament.faces.alignment import Square, crop, upright_window
from lineament.pixels import blur, size_of, to_grey
from lineament.solvers.sampling import find_zoom

_SIDE = 64
_FEATURES = slice(26, 50), slice(21, 43)
_AROUND = (slice(0, 18), slice(8, 56)), (slice(8, 64), slice(0, 16)), (slice(8, 64), slice(48, 64))
"""Above the face, and on either side."""
_EVEN = 0.05
"""How much a bar varies, as a share of its difference from the cheeks."""
_FAINTER, _SHARP = 0.28, 0.4
"""The features' finest edges over the head's; and those of the head over its coarse ones."""
_FEWEST_CELLS, _MOST_CELLS = 4, 30
"""Across the inner face, and across the whole square."""


def is_hidden(picture: Tensor, square: Square) -> bool:
    face = crop(picture, square, _SIDE).clamp(0, 1)
    return _is_barred(face) or _is_blurred_out(to_grey(face)) or _is_pixelated(picture, square)


def _is_barred(face: Tensor) -> bool:
    """One colour runs through both eyes and the bridge of the nose."""
    strips = face[:, 25:36, 22:42].unfold(1, 2, 1).flatten(2)
    colours, cheeks = strips.median(2).values, face[:, 38:44, 22:42].flatten(1).median(1).values
    uneven = (strips - colours[..., None]).abs().mean(0).quantile(0.9, dim=1) + 1 / 255
    return bool((uneven < _EVEN * (colours - cheeks[:, None]).abs().amax(0)).any())


def _is_blurred_out(grey: Tensor) -> bool:
    level = (grey + 0.08).log()  # A face in shadow has its edges too.
    fine, coarse = (
        F.avg_pool2d((blur(level, sigma) - blur(level, 2 * sigma)).square(), 5, 1, 2)[0].sqrt()
        for sigma in (0.6, 2.4)
    )
    own = fine[_FEATURES].quantile(0.9)
    heads, wide = (
        torch.stack([x[part].quantile(0.95) for part in _AROUND]) for x in (fine, coarse)
    )
    return int(((own < _FAINTER * heads) & (heads > _SHARP * wide)).sum()) >= 2


def _is_pixelated(picture: Tensor, square: Square) -> bool:
    """The inner face is made of large cells, and what is around it is not."""
    inner = upright_window(picture, square.moved(0.07j, 0.48))
    zoom = find_zoom(inner, _FEWEST_CELLS)
    if zoom is None or zoom.factor < square.side / _MOST_CELLS:
        return False
    # Within a cell of that size, a pixel differs from one of its neighbours by noise alone.
    grey = to_grey(picture[:, *square.window(size_of(picture))])
    own, around = (_roughness(x) for x in (to_grey(inner), grey))
    return around > 1.5 * own + 1 / 255


def _roughness(grey: Tensor) -> float:
    steps = [grey.diff(dim=dim).abs().unfold(dim, 2, 1).amin(3).flatten() for dim in (1, 2)]
    return float(np.quantile(torch.cat(steps), 0.98))

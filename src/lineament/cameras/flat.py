"""A gain that is fixed to the sensor, as when a camera corrects for a lens that it has lost."""

import torch
from torch import Tensor
from torch.nn import functional as F

from lineament.errors import InputError
from lineament.pixels import Size, size_of

_CELLS = 48


def bowl(size: Size, corner_gain: float) -> Tensor:
    """(1, H, W): 1 in the middle, and changing with the square of the distance from there."""
    down, across = (torch.arange(length) - (length - 1) / 2 for length in size)
    reach = down[:, None].square() + across.square()
    return 1 + (corner_gain - 1) * reach[None] / reach.max().clamp_min(1)


def smooth_gain(white: Tensor) -> Tensor:
    """Of a white frame, without its noise; each colour's mean is 1."""
    cells = min(white.shape[1], _CELLS), min(white.shape[2], _CELLS)
    lit, known = (
        F.adaptive_avg_pool2d(x, cells) for x in (white.nan_to_num(0), 1.0 * ~white.isnan())
    )
    if not ((known > 0.5).all() and (lit > 0.02 * lit.amax((1, 2), True)).all()):
        raise InputError("a white frame must be lit all over, and nowhere saturated")
    return lit / known / (lit / known).mean((1, 2), keepdim=True)


def spread(gain: Tensor, size: Size) -> Tensor:
    """`smooth_gain` at each pixel. Its slope goes on to the edge, half a cell further out."""
    for dim in (1, 2):
        cells = gain.movedim(dim, 0)
        gain = torch.cat([2 * cells[:1] - cells[1:2], cells, 2 * cells[-1:] - cells[-2:-1]])
        gain = gain.movedim(0, dim)
    down, across = ((length - 2) / length for length in size_of(gain))
    matrix = torch.tensor([[[across, 0, 0], [0, down, 0]]])
    places = F.affine_grid(matrix, [1, 1, *size], align_corners=False)
    return F.grid_sample(gain[None], places, align_corners=False)[0].clamp_min(0.01)

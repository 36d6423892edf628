"""What a smooth frame shows of its sensor: saturation, a colour filter, and hot pixels."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lineament.pixels import size_of

_HOT = 8.0
"""How far, in standard deviations of the noise, a pixel must stand beyond all its neighbours."""
_RING = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)


def flat_top(values: Tensor) -> float:
    """The level at which the frame is clipped, if many more pixels hold it than the one below."""
    sample = values[:, ::2, ::2]
    top = sample.max()
    at_top = int((sample == top).sum())
    below = sample.masked_fill(sample == top, -1)
    clipped = at_top > max(20, 5 * int((below == below.max()).sum())) and at_top < sample.numel()
    return float(top) if clipped or top == 1 else 0.0


def is_mosaic(values: Tensor) -> bool:
    """Whether the four pixels of each 2×2 cell differ far more than chance and slopes explain."""
    if min(values.shape) < 16:
        return False
    cells = F.pixel_unshuffle(values[None, : len(values) // 2 * 2, : values.shape[1] // 2 * 2], 2)
    means = cells.nanmean((1, 2))
    slope = cells.diff(dim=1).abs().nanmean() + cells.diff(dim=2).abs().nanmean()
    return bool(means.max() - means.min() > max(0.04 * means.abs().mean(), 0.5 * slope))


def without_hot_pixels(planes: Tensor, step: float) -> Tensor:
    """Pixels that stand far above, or below, all eight neighbours become NaN."""
    cleaned = planes.clone(memory_format=torch.contiguous_format)
    for plane in cleaned.numpy() if min(size_of(planes)) >= 8 else ():
        stride = max(len(plane) // 128, 1)
        rows = plane[::stride]
        jumps, level = np.abs(np.diff(rows, axis=1)), rows[:, 1:]
        known = np.isfinite(jumps)
        if not known.any():
            continue
        # Shot noise is greatest where the light is, so the brightest quarter sets the limit.
        bright = known & (level >= np.quantile(level[known], 0.75))
        limit = _HOT * max(float(np.median(jumps[bright])), step)
        beyond = np.maximum(plane - cv2.dilate(plane, _RING), cv2.erode(plane, _RING) - plane)
        plane[beyond > (limit or np.inf)] = np.nan
    return cleaned

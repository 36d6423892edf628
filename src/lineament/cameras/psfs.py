"""PSFs from their files: one, or a stack by depth; rescaled, or continued beyond their edge."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lineament.cameras.lensless import MAX_PSF_PIXELS
from lineament.cameras.readout import Readout
from lineament.errors import InputError
from lineament.files.faults import check_size, reading
from lineament.files.pictures import Source
from lineament.files.stacks import has_three_pages, read_stack
from lineament.physics.convolution import rescale
from lineament.pixels import Size, resize, size_of

EDGE = 4
"""A rescaled PSF fades over this many pixels at its edge."""


def read_psfs(source: Source, readout: Readout, plane: int | None = None) -> Tensor:
    """(N, 1 or 3, H, W), recorded as captures are. None of their pixels is taken for bad."""
    frames, plain = read_stack(source, MAX_PSF_PIXELS), replace(readout, dark=None)
    with reading(source):
        planes = torch.stack([plain.read(f, spread_out=False, clips=False).light for f in frames])
        if planes.shape[:2] == (1, 3) and has_three_pages(source) and _differ_in_scale(planes[0]):
            planes = planes.transpose(0, 1)
        if plane is not None and plane not in range(len(planes)):
            raise InputError(
                f"it has {len(planes)} planes, numbered from 0, and so none is {plane}"
            )
    planes = planes if plane is None else planes[plane, None]
    return planes[:, :1] if (planes == planes[:, :1]).all() else planes


def scaled(psf: Tensor, scale: float) -> Tensor:
    """All of it, enlarged about its axis."""
    if scale == 1:
        return psf
    height, width = (max(round(length * scale), 1) for length in size_of(psf))
    check_size(height, width)
    shrinks = scale < 0.7  # Sampling alone would alias.
    return (
        resize(psf, (height, width)) if shrinks else rescale(psf, scale, (height, width))
    ).clamp_min(0)


def continued(psf: Tensor, size: Size, span: float) -> Tensor:
    """To `span` times a sensor's size. Where the mask goes on, its edge is the best guess."""
    if min(size_of(psf)) <= 2 * EDGE:
        return psf
    psf = psf[:, EDGE:-EDGE, EDGE:-EDGE]
    down, across = (
        max(round(s * span - p) // 2, 0) for s, p in zip(size, size_of(psf), strict=True)
    )
    check_size(psf.shape[1] + 2 * down, psf.shape[2] + 2 * across)
    return F.pad(psf, (across, across, down, down), "replicate")


def _differ_in_scale(three: Tensor) -> bool:
    """A PSF grows as its source comes nearer, but hardly with its colour."""
    first, last = (F.avg_pool2d(x[None], -(-max(x.shape) // 512)) for x in three[::2])

    def likeness(scale: float) -> float:
        return float(torch.stack([rescale(first, scale), last]).flatten(1).corrcoef()[0, 1])

    as_given = likeness(1)
    return as_given < 0.95 and max(map(likeness, np.arange(0.7, 1.4, 0.005))) > as_given + 0.05

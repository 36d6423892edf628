"""A cropped sensor in a lit room, where light comes from beyond the field that it shows.

The capture is then the middle of a larger convolution, and no linear prior can guess the rest of
that. Total variation can, since a room is mostly flat. With the capture completed so, the Wiener
filter is one division again, and leaves the face's fine detail as it was measured.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import torch
from torch import Tensor

from lineament.physics import Convolve
from lineament.physics.convolution import Surrounded, filtered
from lineament.pixels import Size, blur, resize
from lineament.solvers.binning import Binned, bin_optics, fill_gaps
from lineament.solvers.spectrum import Spectra
from lineament.solvers.variation import Penalties, admm, face_band_gain
from lineament.solvers.wiener import light_reaches_edge, wiener

_LEVELS = (4, 3.0, 200), (2, 1.5, 80), (1, 0.6, 60)
"""Binning; the weight, in units of the noise times the mask's gain; and steps. What lies beyond
the field settles slowly, and a coarse grid's steps are cheap."""
_PENALTIES = Penalties(data=0.01, light=0.01, slope=20)
LEAST_ROOM_SIDE = 64
_BRIGHTER = 1.3


@dataclass(frozen=True, eq=False)
class Fit:
    scene: Tensor
    optics: Surrounded
    cost: float
    """For each pixel of the capture."""

    @property
    def from_beyond(self) -> float:
        """The share of the capture's light that comes from beyond the field."""
        beyond = self.scene.clone()
        beyond[:, : self.optics.size[0], : self.optics.size[1]] = 0
        return float(self.optics(beyond).sum() / self.optics(self.scene).sum().clamp_min(1e-30))


@dataclass(frozen=True, eq=False)
class Room:
    light: Tensor
    """Of all that the sensor sees, with its field at the corner."""
    optics: Surrounded
    from_beyond: float


def may_be_in_room(binned: Binned) -> bool:
    is_cropped = not binned.optics.circular and min(binned.optics.size) >= LEAST_ROOM_SIDE
    return is_cropped and light_reaches_edge(binned.capture)


def is_lit_from_beyond(binned: Binned) -> bool:
    """Whether the sensor's rim gets clearly more light than the field alone would send it."""
    optics, capture = binned.optics, binned.capture.mean(0)
    if not may_be_in_room(binned):
        return False
    share = optics(torch.ones(1, *optics.size)).mean(0)
    rim = share < 0.6 * share.max()
    if not rim.any():
        return False
    outer, inner = (capture[part].sum() / share[part].sum() for part in (rim, ~rim))
    return bool(outer > _BRIGHTER * inner > 0)


def negative_share(light: Tensor, size: Size) -> float:
    """Of the field's light, smoothed against noise. A wrong model's plaid has much of it."""
    smooth = blur(light[:, : size[0], : size[1]].mean(0, keepdim=True), max(size) / 60)
    return float(-smooth.clamp_max(0).sum() / smooth.abs().sum().clamp_min(1e-30))


def solve_room(binned: Binned, spectra: Spectra) -> Room:
    optics, known = binned.optics, binned.capture
    known = known if binned.valid is None else known.where(binned.valid > 0, torch.nan)
    unit = (float(spectra.noise(optics.size).mean()) * face_band_gain(optics)) ** 0.5
    *_, fit = coarse_to_fine(optics, known, unit, _LEVELS)
    whole, level = filtered(fit.scene, fit.optics.transfer), binned.capture.mean((1, 2), True)
    on_sensor = whole[:, : optics.size[0], : optics.size[1]]
    on_sensor.copy_(known.where(~known.isnan(), on_sensor))
    circular = Convolve(optics.psf, fit.optics.grid, circular=True)
    light = wiener(circular, whole - level, spectra)[0] + level
    return Room(light, fit.optics, fit.from_beyond)


def coarse_to_fine(
    optics: Convolve, capture: Tensor, unit: float, levels: Iterable[tuple[int, float, int]]
) -> Iterator[Fit]:
    """Total variation on each level in turn. NaN marks the pixels to leave out."""
    (height, width), scene = _whole_grid(optics), capture.nanmean((1, 2), True).clamp_min(0)
    for binning, share, steps in levels:
        coarse = Surrounded(bin_optics(optics, binning), (height // binning, width // binning))
        (seen, valid), start = fill_gaps(capture, binning), resize(scene, coarse.grid).contiguous()
        weight = share * unit
        scene = admm(coarse, seen, weight, steps, start=start, valid=valid, penalties=_PENALTIES)
        variation = sum((scene.roll(1, dim) - scene).abs().sum() for dim in (1, 2))
        cost = (coarse(scene) - seen).square().sum() / 2 + weight * variation
        yield Fit(scene, coarse, float(cost) / seen.numel())


def _whole_grid(optics: Convolve) -> Size:
    """Room for the PSF's reach on both sides, in whole bins of the coarsest level."""
    coarsest = _LEVELS[0][0]
    height, width = (
        coarsest * cv2.getOptimalDFTSize(math.ceil((length + 2 * reach) / coarsest))
        for length, reach in zip(optics.size, optics.reach, strict=True)
    )
    return height, width

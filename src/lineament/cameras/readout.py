"""From a sensor's raw numbers to light: levels, bad pixels, the Bayer mosaic and orientation."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lineament.errors import InputError
from lineament.files.captures import RawFrame
from lineament.options import Bayer, check_choice
from lineament.pixels import Size, size_of, to_rgb

_HOT = 8.0
"""How far, in standard deviations of the noise, a pixel must stand beyond all its neighbours."""
_RING = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)


@dataclass(frozen=True, eq=False)
class Reading:
    light: Tensor
    """(1 or 3, h, w), with white at 1 where the white level is known; NaN where nothing is."""
    pitch: int
    """Sensor pixels across one of these: 2 for a Bayer mosaic."""


@dataclass(frozen=True, eq=False)
class Readout:
    """How to read a camera's frames. What is None comes from the frame's own file.

    Attributes:
        black_level: Counts with no light.
        white_level: Counts at saturation.
        bayer: The colours of the first 2×2 pixels, or "none".
        balance: Gains for red, green and blue.
        turn: Degrees anticlockwise that bring the scene upright: 0, 90, 180 or 270.
        mirror: Then swap left and right.
        dark: (1 or 3, H, W): counts above the black level in the dark or in ambient light.
    """

    black_level: float | None = None
    white_level: float | None = None
    bayer: Bayer | None = None
    balance: tuple[float, float, float] | None = None
    turn: int = 0
    mirror: bool = False
    dark: Tensor | None = None

    def __post_init__(self) -> None:
        if self.bayer is not None:
            check_choice("bayer", self.bayer, Bayer)

    def read(self, frame: RawFrame, spread_out: bool = True) -> Reading:
        """The light in a frame.

        With `spread_out`, the camera spreads every point widely, so a lone bright pixel or a flat
        top is the sensor's doing and not the scene's.
        """
        black = _first(self.black_level, frame.black_level, 0) / frame.counts
        stated = _first(self.white_level, frame.white_level, 0) / frame.counts
        values = frame.values
        saturation = stated or (_flat_top(values) if spread_out and frame.counts > 1 else 0)
        bad = values >= saturation if saturation else torch.zeros(1, dtype=torch.bool)
        if self.dark is not None:
            if self.dark.shape != values.shape:
                raise InputError(
                    sizes_differ("capture", size_of(values), "dark frame", size_of(self.dark))
                )
            values = values - self.dark / frame.counts
        values = values.masked_fill(bad | values.isinf(), torch.nan)
        if black or stated:
            values = (values - black) / ((stated - black) if stated else 1)

        bayer = self.bayer or frame.bayer
        if bayer is None and len(values) == 1 and spread_out and _is_mosaic(values[0]):
            raise InputError(
                "this looks like a Bayer mosaic; name its pattern with --bayer, or say --bayer none"
            )
        mosaic = bayer not in (None, "none") and len(values) == 1
        if mosaic:
            values = F.pixel_unshuffle(
                values[:, : values.shape[1] // 2 * 2, : values.shape[2] // 2 * 2], 2
            )
        if spread_out:
            values = _without_hot_pixels(values, 1 / frame.counts if frame.counts > 1 else 0)
        if mosaic:
            planes = [[n for n, c in enumerate(str(bayer)) if c == colour] for colour in "RGB"]
            values = torch.stack([values[these].nanmean(0) for these in planes])
        balance = self.balance or frame.balance
        if balance and len(values) == 3:
            values = values * torch.tensor(balance)[:, None, None]
        return Reading(self.orient(values), 2 if mosaic else 1)

    def record(self, light: Tensor) -> Tensor:
        """The reverse of `read`, for simulation: the counts that would give this light."""
        values = (light.flip(2) if self.mirror else light).rot90(-self.turn // 90, (1, 2))
        mosaic = self.bayer not in (None, "none")
        values = to_rgb(values) if mosaic else values
        if self.balance and len(values) == 3:
            values = values / values.new_tensor(self.balance)[:, None, None]
        if mosaic:
            values = F.pixel_shuffle(values[["RGB".index(c) for c in str(self.bayer)]], 2)
        black = self.black_level or 0
        values = values * (self.white_level - black if self.white_level else 1) + black
        return (values if self.dark is None else values + self.dark.to(values)).clamp_max(
            self.white_level or torch.inf
        )

    def orient(self, picture: Tensor) -> Tensor:
        """Convolution commutes with this, so captures and PSFs can be turned before solving."""
        turned = picture.rot90(self.turn // 90, (1, 2)) if self.turn else picture
        return turned.flip(2) if self.mirror else turned


def sizes_differ(one: str, size: Size, other: str, other_size: Size) -> str:
    first, second = ("{1}×{0}".format(*each) for each in (size, other_size))
    return f"the {one} is {first} pixels but the {other} is {second}"


def _first(*values: float | None) -> float:
    return next(value for value in values if value is not None)


def _flat_top(values: Tensor) -> float:
    """The level at which the frame is clipped, if many more pixels hold it than the one below."""
    sample = values[:, ::2, ::2]
    top = sample.max()
    at_top = int((sample == top).sum())
    below = sample.masked_fill(sample == top, -1)
    clipped = at_top > max(20, 5 * int((below == below.max()).sum())) and at_top < sample.numel()
    return float(top) if clipped or top == 1 else 0.0


def _is_mosaic(values: Tensor) -> bool:
    """Whether the four pixels of each 2×2 cell differ far more than chance and slopes explain."""
    if min(values.shape) < 16:
        return False
    cells = F.pixel_unshuffle(values[None, : len(values) // 2 * 2, : values.shape[1] // 2 * 2], 2)
    means = cells.nanmean((1, 2))
    slope = cells.diff(dim=1).abs().nanmean() + cells.diff(dim=2).abs().nanmean()
    return bool(means.max() - means.min() > max(0.04 * means.abs().mean(), 0.5 * slope))


def _without_hot_pixels(planes: Tensor, step: float) -> Tensor:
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

"""From a sensor's raw numbers to light: levels, bad pixels, the mosaic, gain and orientation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lineament.cameras.flat import bowl, spread
from lineament.cameras.packing import Packing, looks_packed
from lineament.cameras.pixel_faults import flat_top, is_mosaic, without_hot_pixels
from lineament.errors import InputError, SettingsError
from lineament.files.captures import RawFrame
from lineament.options import Bayer, check_choice
from lineament.physics.resampling import PLANES
from lineament.pixels import Size, size_of, to_display, to_linear, to_rgb, warp


@dataclass(frozen=True, eq=False)
class Reading:
    light: Tensor
    """(1 or 3, h, w), with white at 1 where the white level is known; NaN where nothing is."""
    pitch: int
    """Sensor pixels across one of these: 2 for a Bayer mosaic."""


@dataclass(frozen=True)
class Window:
    """The middle of each plane of a frame.

    Attributes:
        size: What is kept.
        frame: The planes' own size; None takes any that is large enough.
        angle: Degrees anticlockwise that square the mask's shadow with the pixels first.
        four_planes: The two greens stay apart: red, blue's green, red's green and blue.
    """

    size: Size
    frame: Size | None = None
    angle: float = 0.0
    four_planes: bool = False

    def cut(self, planes: Tensor) -> Tensor:
        height, width = size = size_of(planes)
        top, left = (height - self.size[0]) // 2, (width - self.size[1]) // 2
        if min(top, left) < 0 or size != (self.frame or size):
            raise InputError(sizes_differ("capture", size, "camera's", self.frame or self.size))
        return self._turned(planes, -1)[:, top:, left:][:, : self.size[0], : self.size[1]]

    def fill(self, planes: Tensor) -> Tensor:
        """The reverse, for simulation."""
        down, across = np.subtract(self.frame or self.size, self.size).tolist()
        margins = across // 2, across - across // 2, down // 2, down - down // 2
        return self._turned(F.pad(planes, margins, "replicate"), 1)

    def _turned(self, planes: Tensor, sign: int) -> Tensor:
        height, width = size_of(planes)
        turn = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), sign * self.angle, 1)
        return warp(planes, turn.astype(float), (height, width)) if self.angle else planes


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
        srgb: Whether the values went through sRGB's curve; None finds out.
        corner_gain: The sensor's gain in its corners, over that in its middle; None finds out.
        flat: In place of that, its gain everywhere, from `smooth_gain`.
        packing: How its rows of bytes hold the pixels.
        window: The part of the frame that a separable camera's matrices describe.
    """

    black_level: float | None = None
    white_level: float | None = None
    bayer: Bayer | None = None
    balance: tuple[float, float, float] | None = None
    turn: int = 0
    mirror: bool = False
    dark: Tensor | None = None
    srgb: bool | None = None
    corner_gain: float | None = None
    flat: Tensor | None = None
    packing: Packing | None = None
    window: Window | None = None

    def __post_init__(self) -> None:
        if self.bayer is not None:
            check_choice("bayer", self.bayer, Bayer)
        if self.corner_gain is not None and not 0.1 <= self.corner_gain <= 10:
            raise SettingsError(f"the corner gain must be from 0.1 to 10, not {self.corner_gain}")
        if not 0 <= (self.black_level or 0) < (self.white_level or math.inf):
            raise SettingsError("the black level must be from 0 to under the white level")

    def unpacked(self, frame: RawFrame) -> RawFrame:
        return self.packing.unpack(frame) if self.packing else frame

    def read(self, frame: RawFrame, spread_out: bool = True, clips: bool = True) -> Reading:
        """The light in a frame.

        With `spread_out`, the camera spreads every point widely, so a lone bright pixel or a flat
        top is the sensor's doing and not the scene's. Without `clips`, none is saturated.
        """
        frame = self.unpacked(frame)
        if not self.packing and looks_packed(frame):
            raise InputError(
                "this looks like a raw buffer's bytes; name its format with --raw-format, as in"
                " SRGGB10_CSI2P"
            )
        black = _first(self.black_level, frame.black_level, 0) / frame.counts
        stated = _first(self.white_level, frame.white_level, 0) / frame.counts
        values = frame.values
        saturation = stated or (flat_top(values) if spread_out and frame.counts > 1 else 0)
        bad = values >= saturation if saturation and clips else torch.zeros(1, dtype=torch.bool)
        if self.dark is not None:
            if self.dark.shape != values.shape:
                raise InputError(
                    sizes_differ("capture", size_of(values), "dark frame", size_of(self.dark))
                )
            values = values - self.dark / frame.counts
        values = values.masked_fill(bad | values.isinf(), torch.nan)
        if black or stated:
            values = (values - black) / ((stated - black) if stated else 1)
        values = to_linear(values) if self.srgb else values

        bayer = self.bayer or frame.bayer
        if bayer is None and len(values) == 1 and spread_out and is_mosaic(values[0]):
            raise InputError(
                "this looks like a Bayer mosaic; name its pattern with --bayer, or say --bayer none"
            )
        mosaic = bayer not in (None, "none") and len(values) == 1
        if mosaic:
            values = F.pixel_unshuffle(
                values[:, : values.shape[1] // 2 * 2, : values.shape[2] // 2 * 2], 2
            )
        if spread_out:
            values = without_hot_pixels(values, 1 / frame.counts if frame.counts > 1 else 0)
        if mosaic:
            values = values[_places(str(bayer))]
            if not (self.window and self.window.four_planes):
                values = torch.stack([values[0], values[1:3].nanmean(0), values[3]])
        if (gain := self._gain(values, frame.balance)) is not None:
            values = values * gain
        return Reading(self.orient(self.window.cut(values) if self.window else values), 1 + mosaic)

    def record(self, light: Tensor) -> Tensor:
        """The reverse of `read`, for simulation: the counts that would give this light."""
        values = (light.flip(2) if self.mirror else light).rot90(-self.turn // 90, (1, 2))
        values = self.window.fill(values) if self.window else values
        mosaic = self.bayer not in (None, "none")
        if mosaic and len(values) < 4:
            values = to_rgb(values)[PLANES]
        if (gain := self._gain(values)) is not None:
            values = values / gain.to(values)
        if mosaic:
            values = F.pixel_shuffle(values[np.argsort(_places(str(self.bayer)))], 2)
        values = to_display(values) if self.srgb else values
        black = self.black_level or 0
        values = values * (self.white_level - black if self.white_level else 1) + black
        return (values if self.dark is None else values + self.dark.to(values)).clamp_max(
            self.white_level or torch.inf
        )

    def _gain(self, planes: Tensor, own: Sequence[float] | None = None) -> Tensor | None:
        """What evens out the colours and the sensor; None if nothing is to be done."""
        size, gain = size_of(planes), torch.ones(1, 1, 1)
        if (balance := self.balance or own) and len(planes) > 1:
            gain = torch.tensor(balance)[:, None, None]
        if self.flat is not None:
            gain = gain / spread(self.flat if len(planes) > 1 else self.flat.mean(0, True), size)
        elif self.corner_gain not in (None, 1):
            gain = gain / bowl(size, self.corner_gain or 1)
        if len(planes) == 4 and len(gain) == 3:
            return gain[PLANES]
        return gain if gain.numel() > 1 else None

    def orient(self, picture: Tensor) -> Tensor:
        """Convolution commutes with this, so captures and PSFs can be turned before solving."""
        turned = picture.rot90(self.turn // 90, (1, 2)) if self.turn else picture
        return turned.flip(2) if self.mirror else turned


PLAIN = Readout(0, bayer="none", corner_gain=1)
"""For frames that are light already."""


def sizes_differ(one: str, size: Size, other: str, other_size: Size) -> str:
    first, second = ("{1}×{0}".format(*each) for each in (size, other_size))
    return f"the {one} is {first} pixels but the {other} is {second}"


def _places(bayer: str) -> list[int]:
    """Where in a cell red is, the green in blue's row, the green in red's row, and blue."""
    red, blue = bayer.index("R"), bayer.index("B")
    return [red, blue ^ 1, red ^ 1, blue]


def _first(*values: float | None) -> float:
    return next(value for value in values if value is not None)

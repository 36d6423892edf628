"""The names that users choose from. Free of heavy imports, so that `--help` is quick."""

import math
from typing import Literal, get_args

from lineament.errors import SettingsError

Boundary = Literal["cropped", "circular"]
Transfer = Literal["linear", "display"]
Solver = Literal["wiener", "correlation", "admm", "fista"]
Bayer = Literal["RGGB", "BGGR", "GRBG", "GBRG", "none"]
Mask = Literal["random", "mura", "mls", "zone", "radial", "contour"]
Method = Literal["anchored", "template", "uhsr", "linear"]
Finder = Literal["auto", "yunet", "builtin"]
Scaling = Literal["auto", "signed", "unit", "bytes", "signed-bgr"]
Level = Literal["measured", "inferred", "synthesised"]
LEVELS: tuple[Level, ...] = get_args(Level)
Box = tuple[float, float, float, float]
"""Left, top, width and height, in input pixels."""


def check_choice(name: str, value: str, choices: object) -> None:
    if value not in get_args(choices):
        raise SettingsError(f"{name} must be one of {', '.join(get_args(choices))}, not {value!r}")


def check_box(box: Box) -> None:
    if len(box) != 4 or not all(map(math.isfinite, box)) or min(box[2:]) <= 0:
        raise SettingsError("a box is X,Y,W,H in pixels, with a positive width and height")

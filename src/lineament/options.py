"""The names that users choose from. Free of heavy imports, so that `--help` is quick."""

import math
from collections.abc import Sequence, Sized
from typing import Any, Literal, get_args

from lineament.errors import SettingsError

Boundary = Literal["cropped", "circular"]
Transfer = Literal["linear", "display"]
Curve = Literal["linear", "srgb"]
LightFormat = Literal["tiff", "npy"]
Solver = Literal["wiener", "correlation", "admm", "fista"]
Bayer = Literal["RGGB", "BGGR", "GRBG", "GBRG", "none"]
Mask = Literal["random", "mura", "mls", "zone", "radial", "contour"]
Finder = Literal["auto", "yunet", "builtin"]
Scaling = Literal["auto", "signed", "unit", "bytes", "signed-bgr"]
Level = Literal["measured", "inferred", "synthesised"]
LEVELS: tuple[Level, ...] = get_args(Level)
Box = tuple[float, float, float, float]
"""Left, top, width and height, in input pixels."""


def check_choice(name: str, value: str, choices: object) -> None:
    if value not in get_args(choices):
        raise SettingsError(f"{name} must be one of {', '.join(get_args(choices))}, not {value!r}")


def as_boxes(given: Box | Sequence[Box] | None) -> list[Box]:
    """One box, several or none, checked."""
    if given is None or len(given) == 0:
        return []
    boxes: list[Any] = list(given) if isinstance(given[0], Sized) else [given]
    for box in boxes:
        if len(box) != 4 or not all(map(math.isfinite, box)) or min(box[2:]) <= 0:
            raise SettingsError("a box is X,Y,W,H in pixels, with a positive width and height")
    return [(float(x), float(y), float(width), float(height)) for x, y, width, height in boxes]

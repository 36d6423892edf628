"""The names that users choose from. Free of heavy imports, so that `--help` is quick."""

import math
from collections.abc import Sequence, Sized
from typing import Any, Literal, cast, get_args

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
Reason = Literal[
    "hidden",
    "no_face",
    "pose",
    "cut_off",
    "covered",
    "few_pixels",
    "darkness",
    "coding",
    "blur",
    "disagreement",
]
Box = tuple[float, float, float, float]
"""Left, top, width and height, in input pixels."""
Features = tuple[float, float, float, float, float, float]
"""x and y of one eye, of the other, and of the middle of the mouth."""
Pointer = Box | Features
"""How a user points at a face."""


def check_choice(name: str, value: str, choices: object) -> None:
    if value not in get_args(choices):
        raise SettingsError(f"{name} must be one of {', '.join(get_args(choices))}, not {value!r}")


def as_boxes(given: Pointer | Sequence[Pointer] | None) -> list[Pointer]:
    """One, several or none, checked."""
    if given is None or len(given) == 0:
        return []
    boxes: list[Any] = list(given) if isinstance(given[0], Sized) else [given]
    for box in boxes:
        is_finite = all(map(math.isfinite, box))
        if len(box) == 6:
            x, y, other_x, other_y, mouth_x, mouth_y = box
            area = (other_x - x) * (mouth_y - y) - (other_y - y) * (mouth_x - x)
            if not is_finite or abs(area) < 1:
                raise SettingsError("the eyes and the mouth must be three points, not in one line")
        elif len(box) != 4 or not is_finite or min(box[2:]) <= 0:
            raise SettingsError("a box is X,Y,W,H in pixels, with a positive width and height")
    return [cast(Pointer, tuple(map(float, box))) for box in boxes]

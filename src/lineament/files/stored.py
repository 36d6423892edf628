"""What every picture decoder gives: the file's own numbers, and what it says they mean."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Samples = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Stored:
    samples: Samples
    """(H, W, C), upright: grey or RGB, and then alpha if C is 2 or 4."""
    white: float
    """The sample that stands for white, such as 4095 for 12 bits."""
    profile: bytes | None = None
    """ICC."""
    remarks: tuple[str, ...] = ()


def upright(samples: Samples, orientation: object) -> Samples:
    """(H, W, C) from (H, W) or (H, W, C), as an EXIF or TIFF orientation says to show it."""
    samples = np.atleast_3d(samples)
    if orientation in (5, 6, 7, 8):
        samples = samples.swapaxes(0, 1)
    down = -1 if orientation in (3, 4, 7, 8) else 1
    across = -1 if orientation in (2, 3, 6, 7) else 1
    return samples[::down, ::across]

"""A separable camera's calibration: two matrices, for all colours or for each of them."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from lineament.cameras.readout import Readout, Window, sizes_differ
from lineament.errors import InputError
from lineament.files.faults import check_size, reading
from lineament.files.stacks import read_stack
from lineament.options import Bayer
from lineament.physics import Separable
from lineament.pixels import Size

FLATCAM_BAYER: Bayer = "BGGR"
_FLATCAM_PLANES = "r", "gb", "gr", "b"


@dataclass(frozen=True, eq=False)
class Matrices:
    """Each is (planes, sensor, scene). Four planes are red, blue's green, red's green and blue."""

    left: Tensor
    right: Tensor
    angle: float = 0.0

    def __post_init__(self) -> None:
        counts = {len(self.left), len(self.right)} - {1}
        if len(counts) > 1 or not counts <= {3, 4}:
            raise InputError("the matrices need one plane, or both three or four")
        for matrix in (self.left, self.right):
            if not matrix.isfinite().all():
                raise InputError("a matrix holds values that are not numbers")
            if not matrix.flatten(1).any(1).all():
                raise InputError("a matrix is all zeros")

    def behind(
        self, readout: Readout, frame: Size | None, any_size: bool
    ) -> tuple[Separable, Readout]:
        """The upright optics, and how frames whose planes have this size are read for them."""
        left, right = (x[0] if (x == x[0]).all() else x for x in (self.left, self.right))
        size = left.shape[-2], right.shape[-2]
        if frame and (frame[0] < size[0] or frame[1] < size[1]):
            raise InputError(sizes_differ("sensor", frame, "matrices' part of it", size))
        # Turning the capture turns the scene too, so each matrix is turned on both of its sides.
        for _ in range(readout.turn // 90):
            left, right = right.flip(-2, -1), left
        optics = Separable(left, right.flip(-2, -1) if readout.mirror else right)
        if optics.is_mosaic and readout.bayer in (None, "none"):
            raise InputError("matrices of four planes need sensor.bayer")
        if not (frame or any_size or self.angle or optics.is_mosaic):
            return optics, readout
        window = Window(size, frame or (None if any_size else size), self.angle, optics.is_mosaic)
        return optics, replace(readout, window=window)


def read_matrices(left: Path, right: Path) -> Matrices:
    one, other = (torch.cat([x.values for x in read_stack(path)]) for path in (left, right))
    return Matrices(one, other)


def read_flatcam(path: Path) -> Matrices:
    """From the MATLAB file that FlatCam's makers publish."""
    from scipy import io  # Slow to import.

    names = [f"{side}1{plane}" for side in "PQ" for plane in _FLATCAM_PLANES]
    with reading(path):
        shapes = {name: shape for name, shape, _ in io.whosmat(path)}
        if missing := [name for name in names if len(shapes.get(name, ())) != 2]:
            raise InputError(f"not FlatCam's calibration: it has no matrix {missing[0]}")
        for name in names:
            check_size(*shapes[name])
        held = io.loadmat(path, variable_names=[*names, "angle"])
        left, right = (
            torch.from_numpy(np.stack([held[name] for name in side])).float()
            for side in (names[:4], names[4:])
        )
        return Matrices(left, right, float(np.squeeze(held.get("angle", 0))))

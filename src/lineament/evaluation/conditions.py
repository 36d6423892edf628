"""The benchmark's conditions: each is a camera, pointed at a face of 256×256."""

import re
from dataclasses import replace
from pathlib import Path

from torch import Tensor

from lineament.cameras.distant import BurstCamera, DistantCamera
from lineament.cameras.lensless import LenslessCamera, read_psf
from lineament.cameras.masks import random_mask
from lineament.cameras.readout import Readout
from lineament.cameras.sensor import Sensor
from lineament.errors import SettingsError
from lineament.networks.refiner import SIZE
from lineament.pixels import size_of

Camera = LenslessCamera | DistantCamera | BurstCamera
_ELECTRONS = {"bright": 4_000_000, "dim": 400_000}


def read_mask(path: Path | None) -> Tensor:
    """The mask in a file; with none, the benchmark's."""
    return read_psf(path, Readout()) if path else random_mask(SIZE)


def has_noisy_mask(camera: Camera | None) -> bool:
    return isinstance(camera, LenslessCamera) and camera.sensor.electrons is not None


def condition(name: str, mask: Tensor) -> Camera:
    if name == "paper" or name in _ELECTRONS:
        if size_of(mask) != (SIZE, SIZE):
            raise SettingsError(f"the benchmark's mask is {SIZE}×{SIZE} pixels")
        camera = LenslessCamera(mask, "circular", gain=1)
        if name == "paper":
            return replace(camera, transfer="display")
        return replace(camera, sensor=Sensor(_ELECTRONS[name]))
    match = re.fullmatch(r"(clean|cctv|burst)-(\d+)", name)
    if not match or not 8 <= int(match[2]) <= SIZE:
        known = "paper, bright, dim, clean-N, cctv-N or burst-N, with N from 8 to 256"
        raise SettingsError(f"there is no condition {name!r}; use {known}")
    size = int(match[2]), int(match[2])
    if match[1] == "clean":
        return DistantCamera(size)
    cctv = DistantCamera(size, blur=0.5, sensor=Sensor(read_noise=4 / 255, bits=8), jpeg=70)
    return cctv if match[1] == "cctv" else BurstCamera(cctv)

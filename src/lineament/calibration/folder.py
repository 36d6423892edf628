"""A camera's folder: camera.toml and the arrays beside it."""

import os
from pathlib import Path

from torch import Tensor

from lineament.cameras.design import Design
from lineament.cameras.schema import (
    CAMERA_VERSION,
    CameraFile,
    checked,
    read_camera_file,
    relocated,
    write_camera_file,
)
from lineament.errors import InputError
from lineament.files.arrays import encode_npy
from lineament.files.atomic import write_atomically
from lineament.options import Bayer
from lineament.pixels import to_array

CAMERA_NAME = "camera.toml"


def claim(folder: Path) -> None:
    """A calibration may have taken hours, so none is ever replaced."""
    for name in (CAMERA_NAME, "psf.npy", "dark.npy", "flat.npy", "shading.npy", "mask.svg"):
        if (folder / name).exists():
            raise InputError(f"{folder / name} already exists; choose another folder")


def save_array(values: Tensor, path: Path) -> None:
    write_atomically(path, encode_npy(to_array(values)))


def save_camera(file: CameraFile, folder: Path) -> Path:
    write_camera_file(file, folder / CAMERA_NAME)
    return folder / CAMERA_NAME


def copy_camera(source: Path, folder: Path, refiner: str) -> Path:
    """The same camera with a tuned refiner; its other files stay where they are."""
    moved = relocated(read_camera_file(source), lambda name: _way(folder, source.parent / name))
    file, target = moved.model_copy(update={"refiner": refiner}), folder / CAMERA_NAME
    if target.exists() and read_camera_file(target) != file:
        raise InputError(f"{target} already exists; choose another folder")
    return target if target.exists() else save_camera(file, folder)


def _way(folder: Path, file: Path) -> str:
    """From the folder to the file. Links are resolved first, since ".." does not undo one."""
    file = file.parent.resolve() / file.name
    try:
        return Path(os.path.relpath(file, folder.resolve())).as_posix()
    except ValueError:  # No relative path leads to another Windows drive.
        return file.as_posix()


def save_design(design: Design, folder: Path, bayer: Bayer | None = None) -> Path:
    """The camera that a design promises, until the real one is calibrated."""
    claim(folder)
    psf = design.psf()
    # A mosaic is read in cells of 2×2 pixels, so the PSF shrinks to match.
    scale = 1 if bayer in (None, "none") else 0.5
    file = checked(
        {
            "version": CAMERA_VERSION,
            "psf": {"file": "psf.npy", "raw": False, "scale": scale},
            "sensor": {"size": design.sensor[::-1], "bayer": bayer},
        }
    )
    save_array(psf, folder / "psf.npy")
    write_atomically(folder / "mask.svg", design.svg().encode())
    return save_camera(file, folder)

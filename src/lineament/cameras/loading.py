"""From a camera file, and the files that it names, to a camera."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from torch import Tensor
from torch.nn import functional as F

from lineament.cameras.lensless import LenslessCamera, read_psf
from lineament.cameras.readout import Readout
from lineament.cameras.schema import (
    FILE_FIELDS,
    CameraFile,
    PsfTable,
    SeparableTable,
    read_camera_file,
)
from lineament.cameras.setup import Setup
from lineament.errors import InputError
from lineament.files.captures import read_capture
from lineament.files.pictures import check_size
from lineament.physics import Sensor, Separable
from lineament.physics.convolution import rescale
from lineament.pixels import Size, resize, size_of

_EDGE = 4
"""A rescaled PSF fades over this many pixels at its edge."""


def load_camera(path: str | Path) -> LenslessCamera:
    """The camera that a TOML file describes; the paths in it start from its own folder."""
    path = Path(path)
    file = read_camera_file(path)
    try:
        return build_camera(file, path.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def named_files(path: Path) -> list[Path]:
    """The files that belong to a camera, and so are no captures."""
    table = read_camera_file(path).model_dump()
    names = [(table[section] or {}).get(key) for section, key in FILE_FIELDS]
    return [_find(path.parent, name) for name in names if name]


def build_camera(file: CameraFile, folder: Path) -> LenslessCamera:
    sensor, scene = file.sensor, file.scene
    with _field("sensor.dark"):
        dark = _finite(folder, sensor.dark) if sensor.dark else None
    with _field("scene.shading"):
        shading = _finite(folder, scene.shading).mean(0, keepdim=True) if scene.shading else None
    refiner = _find(folder, file.refiner) if file.refiner else None
    if refiner and not refiner.is_file():
        raise InputError(f"refiner: {refiner}: no such file")
    readout = Readout(
        sensor.black_level,
        sensor.white_level,
        sensor.bayer,
        sensor.balance,
        scene.turn,
        scene.mirror,
        dark,
    )

    size: Size | None = None
    if sensor.size:
        pitch = 1 if sensor.bayer in (None, "none") else 2
        width, height = sensor.size[::-1] if scene.turn % 180 else sensor.size
        size = height // pitch, width // pitch
    optics: Tensor | Separable
    if file.psf:
        with _field("psf"):
            optics, size = _psf(file.psf, folder, readout, size, scene.field)
    else:
        assert file.separable
        with _field("separable"):
            optics, size = _separable(file.separable, folder, readout), None
    refocus = bool(file.psf and file.psf.refocus)
    setup = Setup(readout, file.binning, shading, scene.field, refocus, refiner, file.solver)
    noise = Sensor(sensor.electrons, sensor.read_noise)
    return LenslessCamera(optics, file.boundary, file.transfer, file.gain, noise, setup, size)


def _psf(
    table: PsfTable, folder: Path, readout: Readout, size: Size | None, field: float | None
) -> tuple[Tensor, Size]:
    plain = readout if table.raw else replace(readout, black_level=0, bayer="none")
    psf = read_psf(_find(folder, table.file), plain)
    size = size or size_of(psf)
    if table.scale != 1:
        height, width = (max(round(length * table.scale), 1) for length in size_of(psf))
        check_size(height, width)
        shrinks = table.scale < 0.7  # Sampling alone would alias.
        psf = (
            resize(psf, (height, width)) if shrinks else rescale(psf, table.scale, (height, width))
        ).clamp_min(0)
    if table.overfills and min(size_of(psf)) > 2 * _EDGE:
        # The mask goes on where the PSF ends. Its edge, continued, is a better guess than darkness.
        psf = psf[:, _EDGE:-_EDGE, _EDGE:-_EDGE]
        down, across = (
            max(round(s * (1.2 + (field or 1)) - p) // 2, 0)
            for s, p in zip(size, size_of(psf), strict=True)
        )
        check_size(psf.shape[1] + 2 * down, psf.shape[2] + 2 * across)
        psf = F.pad(psf, (across, across, down, down), "replicate")
    return psf, size


def _separable(table: SeparableTable, folder: Path, readout: Readout) -> Separable:
    """Turning the capture turns the scene too, so each matrix is turned on both of its sides."""
    left, right = (_finite(folder, name).mean(0) for name in (table.left, table.right))
    if not (left.any() and right.any()):
        raise InputError("a matrix is all zeros")
    for _ in range(readout.turn // 90):
        left, right = right.flip(0, 1), left
    return Separable(left, right.flip(0, 1) if readout.mirror else right)


def _finite(folder: Path, name: str) -> Tensor:
    values = read_capture(_find(folder, name))
    if not values.isfinite().all():
        raise InputError(f"{name} holds values that are not numbers")
    return values


def _find(folder: Path, name: str) -> Path:
    """A file written on Windows or macOS may spell its paths in another letter case."""
    path = folder
    for part in Path(name).parts:
        with contextlib.suppress(OSError, ValueError):
            alike = [entry.name for entry in path.iterdir() if entry.name.lower() == part.lower()]
            part = alike[0] if len(alike) == 1 else part
        path /= part
    return path


@contextlib.contextmanager
def _field(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error

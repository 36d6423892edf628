"""From a PSF and what is known of it, or from a camera file and those it names, to a camera."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from lineament.cameras import matrices
from lineament.cameras.flat import smooth_gain
from lineament.cameras.lensless import LenslessCamera
from lineament.cameras.packing import Packing
from lineament.cameras.psfs import continued, read_psfs, scaled
from lineament.cameras.readout import Readout
from lineament.cameras.schema import (
    FILE_FIELDS,
    CameraFile,
    PsfTable,
    SeparableTable,
    changed,
    read_camera_file,
)
from lineament.cameras.setup import Setup
from lineament.errors import InputError, SettingsError
from lineament.files.captures import read_capture, read_frame
from lineament.files.pictures import Source, reading
from lineament.options import Bayer, Boundary, Curve, Transfer, check_choice
from lineament.physics import Sensor, Separable
from lineament.pixels import Size, size_of


def lensless_camera(
    psf: Source,
    *,
    boundary: Boundary = "cropped",
    transfer: Transfer = "linear",
    gain: float | None = None,
    sensor: Sensor | None = None,
    bayer: Bayer | None = None,
    refocus: bool | None = None,
    black_level: float | None = None,
    curve: Curve | None = None,
    corner_gain: float | None = None,
    flat: Source | None = None,
    raw_format: str | None = None,
    raw_width: int | None = None,
    psf_scale: float | None = None,
    psf_plane: int | None = None,
    room: bool | None = None,
    trust_psf: bool = False,
) -> LenslessCamera:
    """A `LenslessCamera` from its PSF, or its stack of PSFs by depth.

    That is a file, an array, a Pillow image or a tensor. A tensor of (H, W) or (C, H, W) that needs
    gradients, or is on an accelerator, is kept as it is. The other arguments mean what the
    command's options do; what is None is found from each capture.
    """
    check_choice("curve", curve or "linear", Curve)
    if flat is not None and corner_gain is not None:
        raise SettingsError("give a flat or a corner gain, not both")
    if psf_scale is not None and not 0.05 <= psf_scale <= 20:
        raise SettingsError(f"the PSF's scale must be from 0.05 to 20, not {psf_scale}")
    readout = Readout(black_level, bayer=bayer, corner_gain=corner_gain)
    readout = with_format(readout, curve, raw_format, raw_width, flat)
    refocus = False if psf_scale and refocus is None else refocus
    setup, size = Setup(readout, refocus=refocus, room=room, trusted=trust_psf), None
    if isinstance(psf, Tensor) and (psf.requires_grad or not psf.is_cpu):
        if bayer not in (None, "none") or psf.shape[:-2] not in ((), (1,), (3,)):
            raise SettingsError("a PSF with gradients or on a device is (H, W) or (1 or 3, H, W)")
    else:
        planes = read_psfs(psf, readout, psf_plane)
        if psf_scale:
            planes, size = torch.stack([scaled(x, psf_scale) for x in planes]), size_of(planes)
        psf, setup = _in_the_middle(planes, setup)
    return LenslessCamera(psf, boundary, transfer, gain, sensor or Sensor(), setup, size)


def load_camera(path: str | Path, changes: Mapping[str, object] | None = None) -> LenslessCamera:
    """The camera that a TOML file describes; the paths in it start from its own folder.

    `changes` take the place of its fields, by names like `sensor.black_level`.
    """
    file = changed(read_camera_file(path := Path(path)), changes or {})
    with _field(str(path)):
        return build_camera(file, path.parent)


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
    levels = sensor.black_level, sensor.white_level
    readout = Readout(*levels, sensor.bayer, sensor.balance, scene.turn, scene.mirror, dark)
    with _field("sensor"):
        readout = with_format(
            replace(readout, corner_gain=sensor.corner_gain),
            sensor.curve,
            sensor.format,
            sensor.size[0] if sensor.size and sensor.format else None,
            _find(folder, sensor.flat) if sensor.flat else None,
        )
    setup = Setup(readout, file.binning, shading, scene.field, None, refiner, file.solver)
    setup, size = replace(setup, room=scene.room), None
    if sensor.size:
        pitch = 1 if readout.bayer in (None, "none") else 2
        size = sensor.size[1] // pitch, sensor.size[0] // pitch
    optics: Tensor | Separable
    if file.psf:
        with _field("psf"):
            optics, setup, size = _psf(file.psf, folder, setup, size)
    else:
        assert file.separable
        with _field("separable"):
            optics, readout = _separable(file.separable, folder, readout, size)
            setup, size = replace(setup, readout=readout), None
    noise = Sensor(sensor.electrons, sensor.read_noise)
    return LenslessCamera(optics, file.boundary, file.transfer, file.gain, noise, setup, size)


def with_format(
    readout: Readout, curve: Curve | None, form: str | None, width: int | None, flat: Source | None
) -> Readout:
    """With its tone curve, raw format and width, and a white frame's gain."""
    if width and not form:
        raise SettingsError("a raw width needs a raw format")
    if form:
        packing = Packing.named(form, width)
        readout = replace(readout, packing=packing, bayer=readout.bayer or packing.bayer)
    readout = replace(readout, srgb=None if curve is None else curve == "srgb")
    if flat is None:
        return readout
    white = read_frame(flat)
    with reading(flat):
        light = replace(readout, turn=0, mirror=False).read(white).light
        return replace(readout, flat=smooth_gain(light))


def _in_the_middle(planes: Tensor, setup: Setup) -> tuple[Tensor, Setup]:
    """Of a stack, the middle PSF stands for the camera until a capture chooses."""
    if not (planes.isfinite().all() and (planes.sum((-2, -1)) > 0).all()) and len(planes) > 1:
        raise InputError("a plane of the PSF is empty, or holds values that are not numbers")
    return planes[len(planes) // 2], replace(setup, planes=planes if len(planes) > 1 else None)


def _psf(
    table: PsfTable, folder: Path, setup: Setup, size: Size | None
) -> tuple[Tensor, Setup, Size]:
    readout = setup.readout
    plain = Readout(0, None, "none", readout.balance, readout.turn, readout.mirror)
    planes = read_psfs(_find(folder, table.file), readout if table.raw else plain, table.plane)
    size = size_of(planes) if size is None else size[::-1] if readout.turn % 180 else size
    sized = [scaled(plane, table.scale) for plane in planes]
    if table.overfills:
        sized = [continued(plane, size, 1.2 + (setup.field or 1)) for plane in sized]
    setup = replace(setup, refocus=table.refocus, overfills=table.overfills, trusted=table.trusted)
    return *_in_the_middle(torch.stack(sized), setup), size


def _separable(
    table: SeparableTable, folder: Path, readout: Readout, size: Size | None
) -> tuple[Separable, Readout]:
    if table.flatcam:
        found = matrices.read_flatcam(_find(folder, table.flatcam))
        readout = replace(readout, bayer=readout.bayer or matrices.FLATCAM_BAYER)
    else:
        found = matrices.read_matrices(*(_find(folder, str(x)) for x in (table.left, table.right)))
    found = found if table.angle is None else replace(found, angle=table.angle)
    return found.behind(readout, size, any_size=bool(table.flatcam))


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
    except (InputError, SettingsError) as error:
        raise InputError(f"{name}: {error}") from error

"""Calibrating from frames of a point source, of darkness, of a white scene or of faces."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from lineament.calibration import shading
from lineament.calibration.folder import claim, save_array, save_camera
from lineament.cameras.flat import smooth_gain
from lineament.cameras.lensless import LenslessCamera
from lineament.cameras.readout import Readout, sizes_differ
from lineament.cameras.schema import CAMERA_VERSION, checked
from lineament.cameras.setup import Setup
from lineament.errors import InputError
from lineament.faces.finder import FaceFinder
from lineament.files.captures import RawFrame, read_frame
from lineament.pipeline.loading import naming
from lineament.pixels import resize, size_of
from lineament.problems.capture import SolvedCapture
from lineament.solvers.binning import fill_gaps
from lineament.solvers.lensless import fit_capture

_BRIGHTER_RIM = 1.01
_LITTLE_FROM_BEYOND = 0.05
_FEWEST_FACES = 3
_MOST_SATURATED = 0.001


@dataclass(frozen=True)
class Frames:
    point: list[Path]
    dark: list[Path] = field(default_factory=list)
    """With the lens cap on, or with the room as it is and the point source off."""
    white: list[Path] = field(default_factory=list)
    faces: list[Path] = field(default_factory=list)


@torch.no_grad()
def calibrate(
    frames: Frames, readout: Readout, finder: FaceFinder, folder: Path
) -> tuple[Path, list[str]]:
    """Write the camera file; gives its path, and a line on each thing that was measured."""
    claim(folder)
    point, spread = _mean(frames.point, readout)
    notes, arrays = [], {}
    if frames.dark:
        dark, noise = _mean(frames.dark, readout)
        if dark.values.shape != point.values.shape:
            raise InputError(
                sizes_differ(
                    "dark frame", size_of(dark.values), "point source's", size_of(point.values)
                )
            )
        counts = dark.values * dark.counts
        black = next(
            x
            for x in (readout.black_level, dark.black_level, float(counts.median()))
            if x is not None
        )
        readout = replace(readout, black_level=black)
        ambient = replace(readout, dark=counts - black)
        notes.append(f"black level {black:.1f}")
    else:
        ambient, noise = readout, None
    if frames.white:
        white, spread = _mean(frames.white, readout)
        with naming(frames.white[0]):
            found = _with_encoding(white, point, ambient)
        ambient, readout = found, replace(found, dark=None)
    psf = _point_spread(point, ambient)
    notes.append(f"PSF of {psf.shape[2]}×{psf.shape[1]} pixels")
    camera = LenslessCamera(readout.orient(psf), setup=Setup(readout))

    if frames.white:
        with naming(frames.white[0]):
            gain = _sensor_gain(white, readout)
            if gain is None:
                arrays["shading"] = _shading_from_white(white, camera)
            else:
                psf = _point_spread(point, replace(ambient, flat=gain))
                arrays["flat"] = white.values * white.counts
        colours = readout.read(white).light.nanmean((1, 2))
        if len(colours) == 3:
            before = torch.tensor(readout.balance or white.balance or (1, 1, 1))
            red, green, blue = (round(x, 4) for x in (before * colours[1] / colours).tolist())
            readout = replace(readout, balance=(red, green, blue))
        what = "shading" if gain is None else "the sensor's gain"
        notes.append(f"{what} and colour balance from the white scene")
    elif frames.faces:
        arrays["shading"], count = _shading_from_faces(frames.faces, camera, finder)
        notes.append(f"shading from {count} faces")

    sensor: dict[str, Any] = {
        name: getattr(readout, name) for name in ("black_level", "white_level", "balance")
    }
    sensor |= {"bayer": readout.bayer or point.bayer, "size": size_of(point.values)[::-1]}
    sensor |= {"flat": "flat.npy" if "flat" in arrays else None}
    sensor |= {"curve": None if readout.srgb is None else "srgb" if readout.srgb else "linear"}
    sensor |= {"format": readout.packing and readout.packing.name}
    sensor |= _noise(white if frames.white else point, spread, noise, readout)
    scene = {
        "turn": readout.turn,
        "mirror": readout.mirror,
        "shading": "shading.npy" if "shading" in arrays else None,
    }
    file = checked(
        {
            "version": CAMERA_VERSION,
            "psf": {"file": "psf.npy", "raw": False},
            "sensor": sensor,
            "scene": scene,
        }
    )
    for name, values in {"psf": psf, **arrays}.items():
        save_array(values, folder / f"{name}.npy")
    return save_camera(file, folder), notes


def _mean(paths: Iterable[Path], readout: Readout) -> tuple[RawFrame, Tensor | None]:
    """The mean frame, and each pixel's variance if there are several. Saturation stays visible."""
    first, *rest = paths
    frame = readout.unpacked(read_frame(first))
    total, squares = torch.zeros_like(frame.values), torch.zeros_like(frame.values)
    for path in rest:
        values = readout.unpacked(read_frame(path)).values
        if values.shape != frame.values.shape:
            raise InputError(f"{path} differs in size or channels from {first}")
        total += values - frame.values
        squares += (values - frame.values).square()
    count = len(rest) + 1
    variance = (squares - total.square() / count) / len(rest) if rest else None
    return replace(frame, values=frame.values + total / count), variance


def _with_encoding(white: RawFrame, point: RawFrame, readout: Readout) -> Readout:
    """With the black level and curve that were not stated, as restoring would find them."""
    if readout.black_level is None and white.black_level is None:
        plain = replace(readout, dark=None)
        psf = plain.orient(_point_spread(point, plain))
        camera = LenslessCamera(psf, setup=Setup(plain, refocus=False, overfills=False))
        solution = fit_capture(white, camera)
        found = solution.findings.encoding
        level = 0 if found.srgb else round(found.black_level * solution.counts, 1)
        readout = replace(readout, black_level=level, srgb=readout.srgb or found.srgb)
    black = white.black_level if readout.black_level is None else readout.black_level
    # The mean white frame is saved in floats, which do not say where their range ends.
    top = readout.white_level or white.white_level or (white.counts if readout.srgb else None)
    return replace(readout, black_level=black, white_level=top)


def _sensor_gain(white: RawFrame, readout: Readout) -> Tensor | None:
    """If the white frame is brighter at its rim, which no shading of the scene can bring about."""
    light = replace(readout, turn=0, mirror=False).read(white).light
    grey = resize(fill_gaps(light)[0].mean(0, keepdim=True), (8, 8))[0]
    rim = torch.cat([grey[0], grey[-1], grey[:, 0], grey[:, -1]])
    return smooth_gain(light) if rim.mean() > _BRIGHTER_RIM * grey[3:5, 3:5].mean() else None


def _point_spread(point: RawFrame, readout: Readout) -> Tensor:
    """Clean, but as the sensor holds it: the camera file turns it."""
    # A PSF has lone bright pixels of its own, so hot ones are left to the dark frame.
    light = replace(readout, turn=0, mirror=False).read(point, spread_out=False).light
    if light.isnan().float().mean() > _MOST_SATURATED:
        raise InputError("the point source saturates the sensor; shorten the exposure")
    psf = fill_gaps(light)[0]
    shapes = psf / psf.sum((1, 2), keepdim=True)
    alike = (shapes - shapes.mean(0)).norm() < 0.2 * shapes.norm()
    return psf.mean(0, keepdim=True) if alike else psf


def _shading_from_white(white: RawFrame, camera: LenslessCamera) -> Tensor:
    even = Setup(replace(camera.setup.readout, corner_gain=1), refocus=False)
    solved = SolvedCapture.of(white, replace(camera, setup=even), "wiener")
    if solved.light.from_beyond < _LITTLE_FROM_BEYOND:  # Allowing for a room bends smooth light.
        solved = SolvedCapture.of(white, replace(camera, setup=replace(even, room=False)), "wiener")
    return shading.from_white(solved.solution.field_of(solved.light.values))


def _shading_from_faces(
    paths: list[Path], camera: LenslessCamera, finder: FaceFinder
) -> tuple[Tensor, int]:
    scenes = []
    for path in paths:
        frame = read_frame(path)
        with naming(path):
            solved = SolvedCapture.of(frame, camera)
        faces = (
            [] if solved.solution.mismatch() else finder.find(solved.picture, solved.search).faces
        )
        scenes += [(solved.solution.field_of(solved.light.values), face.square) for face in faces]
    if len(scenes) < _FEWEST_FACES:
        raise InputError(
            f"shading needs at least {_FEWEST_FACES} captures with a face, not {len(scenes)}"
        )
    return shading.from_faces(scenes), len(scenes)


def _noise(
    lit: RawFrame, variance: Tensor | None, dark: Tensor | None, readout: Readout
) -> dict[str, float]:
    """The photon transfer method: variance grows by one electron's worth per electron."""
    black = readout.black_level or lit.black_level or 0
    span = ((readout.white_level or lit.white_level or lit.counts) - black) / lit.counts
    floor = 0.0 if dark is None else float(dark.mean())
    figures = {"read_noise": min(floor**0.5 / span, 1)}
    signal = float(lit.values.mean()) - black / lit.counts
    if variance is not None and float(variance.mean()) > floor and signal > 0:
        figures["electrons"] = span * signal / (float(variance.mean()) - floor)
    return {name: float(f"{value:.4g}") for name, value in figures.items()}

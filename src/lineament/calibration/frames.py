"""Calibrating from frames of a point source, of darkness, of a white scene or of faces."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from lineament.calibration import shading
from lineament.calibration.folder import claim, save_array, save_camera
from lineament.cameras.lensless import LenslessCamera
from lineament.cameras.readout import Readout, sizes_differ
from lineament.cameras.schema import CAMERA_VERSION, checked
from lineament.cameras.setup import Setup
from lineament.errors import InputError
from lineament.faces.finder import FaceFinder
from lineament.files.captures import RawFrame, read_frame
from lineament.pipeline.loading import naming
from lineament.pixels import size_of
from lineament.problems.capture import SolvedCapture
from lineament.solvers.binning import fill_gaps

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
    point, spread = _mean(frames.point)
    notes, arrays = [], {}
    if frames.dark:
        dark, noise = _mean(frames.dark)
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
    psf = _point_spread(point, ambient)
    notes.append(f"PSF of {psf.shape[2]}×{psf.shape[1]} pixels")
    camera = LenslessCamera(readout.orient(psf), setup=Setup(readout))

    if frames.white:
        white, spread = _mean(frames.white)
        with naming(frames.white[0]):
            solved = SolvedCapture.of(white, replace(camera, setup=Setup(readout, field=1)))
        arrays["shading"] = shading.from_white(solved.solution.field_of(solved.light.values))
        colours = readout.read(white).light.nanmean((1, 2))
        if len(colours) == 3:
            before = torch.tensor(readout.balance or white.balance or (1, 1, 1))
            red, green, blue = (round(x, 4) for x in (before * colours[1] / colours).tolist())
            readout = replace(readout, balance=(red, green, blue))
        notes.append("shading and colour balance from the white scene")
    elif frames.faces:
        arrays["shading"], count = _shading_from_faces(frames.faces, camera, finder)
        notes.append(f"shading from {count} faces")

    sensor: dict[str, Any] = {
        name: getattr(readout, name) for name in ("black_level", "white_level", "balance")
    }
    sensor |= {"bayer": readout.bayer or point.bayer, "size": size_of(point.values)[::-1]}
    sensor |= _noise(white if frames.white else point, spread, noise, readout)
    scene = {
        "turn": readout.turn,
        "mirror": readout.mirror,
        "shading": "shading.npy" if arrays else None,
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


def _mean(paths: Iterable[Path]) -> tuple[RawFrame, Tensor | None]:
    """The mean frame, and each pixel's variance if there are several. Saturation stays visible."""
    first, *rest = paths
    frame = read_frame(first)
    total, squares = torch.zeros_like(frame.values), torch.zeros_like(frame.values)
    for path in rest:
        values = read_frame(path).values
        if values.shape != frame.values.shape:
            raise InputError(f"{path} differs in size or channels from {first}")
        total += values - frame.values
        squares += (values - frame.values).square()
    count = len(rest) + 1
    variance = (squares - total.square() / count) / len(rest) if rest else None
    return replace(frame, values=frame.values + total / count), variance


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

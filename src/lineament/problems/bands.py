"""A lensless capture of any number of bands."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from lineament.cameras.lensless import LenslessCamera
from lineament.errors import InputError
from lineament.files.captures import RawFrame
from lineament.options import Solver
from lineament.problems.capture import SolvedCapture


def solve_bands(
    bands: Sequence[RawFrame], camera: LenslessCamera, solver: Solver | None, steps: int | None
) -> tuple[SolvedCapture, Tensor]:
    """Their mean, solved; and the scene's light in each of them, on one scale and grid.

    Where the camera has as many PSFs as there are bands, each band has its own.
    """
    if not bands[1:]:
        solved = SolvedCapture.of(bands[0], camera, solver, steps)
        return solved, solved.scene_light
    if len(bands[0].values) > 1:
        raise InputError(f"must hold one picture, but holds {len(bands)} in colour")
    setup, psfs = camera.setup, [camera.psf] * len(bands)
    if setup.planes is not None and len(setup.planes) == len(bands):
        psfs, setup = list(setup.planes), replace(setup, planes=None)
        camera = replace(camera, psf=torch.stack(psfs).mean(0), setup=setup)  # type: ignore[arg-type]
    mean = replace(bands[0], values=torch.stack([band.values for band in bands]).mean(0))
    whole = SolvedCapture.of(mean, camera, solver, steps)
    setup = replace(setup, binning=whole.solution.binning)
    lights = []
    for band, psf in zip(bands, psfs, strict=True):
        one = SolvedCapture.of(band, replace(camera, psf=psf, setup=setup), solver, steps)
        lights.append(one.scene_light * (one.solution.unit / one.gain))
    return whole, torch.cat(lights) * (whole.gain / whole.solution.unit)

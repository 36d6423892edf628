"""From a lensless camera's raw frame to the scene's light, with nothing to tune."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from torch import Tensor

from lineament.cameras.lensless import LenslessCamera
from lineament.cameras.readout import sizes_differ
from lineament.errors import InputError, SettingsError
from lineament.files.captures import RawFrame
from lineament.options import Solver
from lineament.physics import Separable
from lineament.pixels import Size, size_of
from lineament.solvers.binning import SMALLEST_SIDE, Binned, fill_gaps
from lineament.solvers.identify import Findings, Fitted, identify
from lineament.solvers.inversion import Inversion, Light, residual
from lineament.solvers.psf_check import doubt
from lineament.solvers.separable import SeparableSolver


@dataclass(frozen=True, eq=False)
class Solution:
    """A capture with its camera fitted, ready to be solved."""

    camera: LenslessCamera
    """With its PSF as it fits this capture."""
    capture: Tensor
    """Upright, in units of its own mean, with NaN where a pixel is left out."""
    size: Size
    """Of the sensor's field, in the solution's pixels."""
    light: Callable[[float], Light]
    """Solves, taking the noise to have this many times its power."""
    residual: Callable[[Tensor, Light, float], float]
    """Of a scene like this light's, in units of the noise, given its floor in the scene."""
    sensor_noise: float
    mismatch: Callable[[], str | None] = lambda: None
    """Why the PSF does not explain the capture, if it does not."""
    doubt: Callable[[], str | None] = lambda: None
    """What to check, should the scene show nothing."""
    is_cleared: bool = False
    """The scene is shown without the mottle of its dark parts, since no solver was named."""
    binning: int = 1
    exact_to: float = 0.0
    """Cycles per pixel up to which the solution is as good as exact."""
    findings: Findings = field(default_factory=Findings)
    counts: float = 1.0
    """What a value of 1 stands for in the findings."""
    unit: float = 1.0
    """The capture's mean, before it was divided out."""
    pitch: int = 1
    """Input pixels across one of the capture's: 2 for a mosaic."""
    left_out: int = 0
    """Pixels that were saturated, hot or missing."""

    def field_of(self, light: Tensor) -> Tensor:
        return light[:, : self.size[0], : self.size[1]]


def solver_for(camera: LenslessCamera, named: Solver | None) -> Solver | None:
    solver = named or camera.setup.solver
    if isinstance(camera.optics, Separable) and solver not in (None, "wiener"):
        raise SettingsError("a separable camera has its own closed form; leave out the solver")
    return solver


def fit_capture(
    frame: RawFrame,
    camera: LenslessCamera,
    solver: Solver | None = None,
    iterations: int | None = None,
) -> Solution:
    solver = solver_for(camera, solver)
    readout = camera.setup.readout
    frame = readout.unpacked(frame)
    reading = readout.read(frame, camera.spreads_widely)
    capture, size = reading.light, size_of(reading.light)
    if size != camera.size:
        sizes = sizes_differ(
            "capture", size, "camera's" if camera.sensor_size else "PSF", camera.size
        )
        raise InputError(f"{sizes}; a camera file can say how they relate")
    if min(size) < SMALLEST_SIDE:
        raise InputError(f"a capture needs at least {SMALLEST_SIDE} pixels each way")
    missing = capture.isnan()
    left_out = int(missing.any(0).sum())
    if missing.sum() > capture.numel() / 2:
        raise InputError("most of the capture is saturated, or holds no numbers")
    if len(capture) == 3 and not (capture[1:] - capture[0]).nan_to_num().any():
        capture = capture[:1]
    if isinstance(camera.optics, Separable):
        solution = _separable(Fitted(capture, camera), camera.optics)
    else:
        if frame.black_level is not None and readout.black_level is None:  # The file states it.
            stated = replace(readout, black_level=frame.black_level)
            camera = replace(camera, setup=replace(camera.setup, readout=stated))
        solution = _convolved(*identify(capture, camera, frame.counts), solver, iterations)
        solution = replace(solution, doubt=lambda: doubt(camera.convolution.psf))
    counts = readout.white_level or frame.counts
    return replace(solution, pitch=reading.pitch, left_out=left_out, counts=counts)


def _separable(fitted: Fitted, optics: Separable) -> Solution:
    capture, solve = fitted.capture, SeparableSolver(optics)
    filled, valid = fill_gaps(capture)
    values, noise, sensor_noise = solve(filled)
    # Missing pixels take the values that the scene gives.
    for _ in range(0 if valid is None else 8):
        filled = capture.where(~capture.isnan(), filled - solve.unexplained(values, filled))
        values, noise, sensor_noise = solve(filled)

    def misfit(scene: Tensor, _: Light, floor: float) -> float:
        passed = floor * float(optics.left.norm(dim=-1).mean() * optics.right.norm(dim=-1).mean())
        return float(solve.unexplained(scene, filled).std()) / max(sensor_noise, passed)

    light, size = Light(values, noise, "separable"), size_of(values)
    return Solution(
        fitted.camera, capture, size, lambda _: light, misfit, sensor_noise, unit=fitted.unit
    )


def _convolved(
    fitted: Fitted, findings: Findings, solver: Solver | None, iterations: int | None
) -> Solution:
    binned, setup, encoding = fitted.binned, fitted.camera.setup, findings.encoding
    # A dark ground is worth knowing only where the model is exact, and these two never quite are.
    is_rough = encoding.corner_gain != 1 or encoding.overfills
    room = True if is_rough and setup.room is None and setup.field is None else setup.room
    is_exact = solver in (None, "wiener") and binned.optics.circular
    return Solution(
        fitted.camera,
        fitted.capture,
        binned.seen.grid,
        Inversion(binned, solver, iterations, setup.field, room).solve,
        partial(residual, binned),
        sensor_noise=binned.binning * float(binned.spectra.noise(binned.seen.grid).mean().sqrt()),
        mismatch=lambda: None if setup.trusted else fitted.fingerprint.mismatch(),
        is_cleared=solver is None and not binned.optics.circular and fitted.camera.spreads_widely,
        binning=binned.binning,
        exact_to=_exact_to(binned) if is_exact else 0.0,
        findings=findings,
        unit=fitted.unit,
    )


def _exact_to(binned: Binned) -> float:
    """The radius of a disc as large as the frequencies whose signal is ten times their noise."""
    exact = binned.seen.gain > 10 * binned.spectra.ridge(binned.seen.grid)[0]
    return min(math.sqrt(float(exact.float().mean()) / math.pi), 0.5)

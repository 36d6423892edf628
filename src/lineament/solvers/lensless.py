"""From a lensless camera's raw frame to a well exposed scene, with nothing to tune."""

import math
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from lineament.cameras.convolution import Convolve, rescale
from lineament.cameras.lensless import LenslessCamera, Separable
from lineament.cameras.readout import sizes_differ
from lineament.errors import InputError, SettingsError
from lineament.files.captures import RawFrame
from lineament.options import Solver
from lineament.pixels import Size, size_of
from lineament.solvers.agreement import Fingerprint
from lineament.solvers.binning import SMALLEST_SIDE, Binned, choose_binning, fill_gaps
from lineament.solvers.correlation import correlation
from lineament.solvers.nonnegative import Problem, admm, fista
from lineament.solvers.passband import Passband
from lineament.solvers.reconstruction import Reconstruction, Solution
from lineament.solvers.separable import solve_separable
from lineament.solvers.spectrum import Spectra, to_axes
from lineament.solvers.wiener import centred, estimate_noise, wiener

_MODEL_ERROR, _MOST_MODEL_ERROR = 2.0, 30.0


def solve(
    frame: RawFrame,
    camera: LenslessCamera,
    solver: Solver | None = None,
    iterations: int | None = None,
) -> Reconstruction:
    solver = solver or camera.setup.solver
    reading = camera.setup.readout.read(frame, camera.spreads_widely)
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
    unit = float(capture.abs().nanmean()) or 1.0  # The solvers then meet the same range every time.

    if isinstance(camera.psf, Separable):
        if solver != "wiener":
            raise SettingsError("a separable camera has its own closed form; leave out the solver")
        solution = _separable(camera.psf, capture / unit)
        return Reconstruction.of(solution, camera, unit, camera.scene_size, 1, left_out)
    solution = _convolved(camera, capture / unit, solver, iterations)
    input_size = size[0] * reading.pitch, size[1] * reading.pitch
    return Reconstruction.of(solution, camera, unit, input_size, reading.pitch, left_out)


def _separable(optics: Separable, capture: Tensor) -> Solution:
    filled, valid = fill_gaps(capture)
    light, noise, sensor_noise = solve_separable(optics, filled)
    # Missing pixels take the values that the scene gives.
    for _ in range(0 if valid is None else 8):
        filled = capture.where(~capture.isnan(), optics.forward(light))
        light, noise, sensor_noise = solve_separable(optics, filled)

    def residual(scene: Tensor, floor: float) -> float:
        passed = floor * float(optics.left.norm(dim=1).mean() * optics.right.norm(dim=1).mean())
        return float((optics.forward(scene) - filled).std()) / max(sensor_noise, passed)

    return Solution(light, size_of(light), residual, lambda _: (light, noise), noise)


def _convolved(
    camera: LenslessCamera, capture: Tensor, solver: Solver, iterations: int | None
) -> Solution:
    optics, setup, scale = camera.optics, camera.setup, 1.0
    if len(capture) < len(optics.psf):
        optics = replace(optics, psf=optics.psf.mean(0, keepdim=True))
    binned = choose_binning(capture, optics, setup.binning)
    if setup.refocus and (scale := Fingerprint(binned).best_scale()) != 1:
        psf = rescale(optics.psf, scale)
        binned = choose_binning(
            capture, replace(optics, psf=psf / psf.sum((1, 2), True)), setup.binning
        )

    def linear(frames: int, steps: int | None = None) -> tuple[Tensor, Spectra]:
        spectra = binned.spectra.noisier(1 / frames)
        solve = partial(
            wiener,
            binned.optics,
            binned.capture,
            valid=binned.valid,
            iterations=steps,
            field=setup.field,
            rough=solver != "wiener",
        )
        light, misfit = solve(spectra)
        # What the PSF cannot explain acts as noise, so it counts as such.
        if misfit > _MODEL_ERROR:
            spectra = spectra.noisier(min(misfit, _MOST_MODEL_ERROR))
            light, _ = solve(spectra)
        return light, spectra

    def pooled(frames: int) -> tuple[Tensor, float]:
        light, spectra = linear(frames)
        return light, estimate_noise(binned.seen, spectra)

    light, spectra = linear(1, iterations if solver == "wiener" else None)
    changes: list[float] = []
    if solver in ("admm", "fista"):
        problem = Problem(
            binned, light, _support(binned.optics, size_of(light), setup.field), iterations
        )
        light, changes = (admm if solver == "admm" else fista)(problem)
    return Solution(
        light,
        binned.seen.grid,
        lambda scene, floor: _residual(binned, scene, floor),
        pooled,
        estimate_noise(binned.seen, spectra),
        binning=binned.binning,
        shown=correlation(binned.optics, binned.capture) if solver == "correlation" else None,
        exact_to=_exact_to(binned) if solver == "wiener" and optics.circular else 0.0,
        mismatch=Fingerprint(binned).mismatch(),
        psf_scale=scale,
        passband=Passband(light, binned.optics, spectra) if solver == "wiener" else None,
        capture=capture,
        changes=changes,
        solver=solver,
    )


def _support(optics: Convolve, solved: Size, field: float | None) -> Tensor | None:
    """Where the linear solution allowed light."""
    if solved == optics.grid:
        return None
    support = torch.zeros(1, *optics.grid)
    support[:, *centred(optics.size, field or 1)] = 1
    return support


def _residual(binned: Binned, scene: Tensor, floor: float) -> float:
    error = binned.optics.forward(scene) - binned.capture
    error = to_axes(error if binned.valid is None else error * binned.valid)
    noise = binned.spectra.noise(binned.seen.grid).clamp_min(binned.seen.gain.median() * floor**2)
    # The mean is left out: a mask passes it thousands of times better than anything else.
    spectrum = torch.fft.rfft2(error - error.mean((1, 2), keepdim=True), norm="ortho")
    return float((spectrum.abs().square() / noise).mean().sqrt())


def _exact_to(binned: Binned) -> float:
    """The radius of a disc as large as the frequencies whose signal is ten times their noise."""
    exact = binned.seen.gain > 10 * binned.spectra.ridge(binned.seen.grid)[0]
    return min(math.sqrt(float(exact.float().mean()) / math.pi), 0.5)

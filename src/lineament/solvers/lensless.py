"""From a lensless camera's raw frame to the scene's light, with nothing to tune."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial

import torch
from torch import Tensor

from lineament.cameras.lensless import LenslessCamera
from lineament.cameras.readout import sizes_differ
from lineament.errors import InputError, SettingsError
from lineament.files.captures import RawFrame
from lineament.options import Solver
from lineament.physics import Separable
from lineament.physics.convolution import Surrounded, rescale, squared, wrap
from lineament.pixels import Size, size_of
from lineament.solvers.binning import SMALLEST_SIDE, Binned, choose_binning, fill_gaps
from lineament.solvers.correlation import correlation
from lineament.solvers.encoding import Encoding, decoded
from lineament.solvers.nonnegative import fista
from lineament.solvers.passband import Passband
from lineament.solvers.psf_check import Fingerprint
from lineament.solvers.separable import solve_separable
from lineament.solvers.spectrum import Spectra, to_axes
from lineament.solvers.surround import (
    is_lit_from_beyond,
    may_be_in_room,
    negative_share,
    solve_room,
)
from lineament.solvers.variation import admm
from lineament.solvers.wiener import centred, estimate_noise, wiener

_MODEL_ERROR, _MOST_MODEL_ERROR = 2.0, 30.0
_VARIATION = 0.12
_PLAID = 0.02
"""More negative light than this shows that the linear solution's model is wrong."""


@dataclass(frozen=True, eq=False)
class Light:
    """One run of a solver, in the units of the capture that it was given."""

    values: Tensor
    """The sensor's field is at its corner; any more lies around that field."""
    noise: float
    passband: Passband | None = None
    """If it is a Wiener filter's."""
    changes: list[float] = field(default_factory=list)
    """How much each step of ADMM or FISTA changed the scene."""
    shown: Tensor | None = None
    """A picture to show in place of the light."""
    from_beyond: float = 0.0
    """The share of the capture's light that was found to come from beyond the field."""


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
    residual: Callable[[Tensor, float], float]
    """Of a scene like `Light.values`, in units of the noise, given its floor in the scene."""
    sensor_noise: float
    mismatch: Callable[[], str | None] = lambda: None
    """Why the PSF does not explain the capture, if it does not."""
    solver: str = "separable"
    binning: int = 1
    exact_to: float = 0.0
    """Cycles per pixel up to which the solution is as good as exact."""
    psf_scale: float = 1.0
    encoding: Encoding = field(default_factory=Encoding)
    """What was found, and undone."""
    unit: float = 1.0
    """The capture's mean, before it was divided out."""
    pitch: int = 1
    """Input pixels across one of the capture's: 2 for a mosaic."""
    left_out: int = 0
    """Pixels that were saturated, hot or missing."""

    def field_of(self, light: Tensor) -> Tensor:
        return light[:, : self.size[0], : self.size[1]]


def solver_for(camera: LenslessCamera, named: Solver | None) -> Solver:
    solver = named or camera.setup.solver
    if isinstance(camera.optics, Separable) and solver != "wiener":
        raise SettingsError("a separable camera has its own closed form; leave out the solver")
    return solver


def fit_capture(
    frame: RawFrame,
    camera: LenslessCamera,
    solver: Solver | None = None,
    iterations: int | None = None,
) -> Solution:
    solver = solver_for(camera, solver)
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
    encoding, readout = Encoding(), camera.setup.readout
    # A camera file, which always gives the sensor's size, is taken at its word.
    is_stated = {readout.black_level, frame.black_level, camera.gain, camera.sensor_size} != {None}
    is_usual = (camera.boundary, camera.transfer) == ("cropped", "linear") and camera.spreads_widely
    if is_usual and not is_stated and isinstance(camera.psf, Tensor):
        given = camera.psf if camera.psf.dim() == 3 else camera.psf[None]
        capture, psf, encoding = decoded(capture, given, frame.counts)
        camera = camera if psf is given else replace(camera, psf=psf)
    unit = float(capture.abs().nanmean()) or 1.0  # The solvers then meet the same range every time.

    if isinstance(camera.optics, Separable):
        return replace(
            _separable(camera, camera.optics, capture / unit), unit=unit, left_out=left_out
        )
    solution = _convolved(camera, capture / unit, solver, iterations)
    return replace(solution, unit=unit, encoding=encoding, pitch=reading.pitch, left_out=left_out)


def _separable(camera: LenslessCamera, optics: Separable, capture: Tensor) -> Solution:
    filled, valid = fill_gaps(capture)
    values, noise, sensor_noise = solve_separable(optics, filled)
    # Missing pixels take the values that the scene gives.
    for _ in range(0 if valid is None else 8):
        filled = capture.where(~capture.isnan(), optics(values))
        values, noise, sensor_noise = solve_separable(optics, filled)

    def residual(scene: Tensor, floor: float) -> float:
        passed = floor * float(optics.left.norm(dim=1).mean() * optics.right.norm(dim=1).mean())
        return float((optics(scene) - filled).std()) / max(sensor_noise, passed)

    light = Light(values, noise)
    return Solution(camera, capture, size_of(values), lambda _: light, residual, sensor_noise)


def _convolved(
    camera: LenslessCamera, capture: Tensor, solver: Solver, iterations: int | None
) -> Solution:
    setup, scale = camera.setup, 1.0
    if len(capture) < len(camera.convolution.psf):
        camera = replace(camera, psf=camera.convolution.psf.mean(0, keepdim=True))
    binned = choose_binning(capture, camera.convolution, setup.binning)
    fingerprint = cache(lambda: Fingerprint(binned))
    may_differ = setup.refocus or (
        not binned.optics.circular and fingerprint().hints_at_other_scale()
    )
    if may_differ and (scale := fingerprint().best_scale(surely=not setup.refocus)) != 1:
        fingerprint.cache_clear()
        camera = replace(camera, psf=rescale(camera.convolution.psf, scale))
        binned = choose_binning(capture, camera.convolution, setup.binning)
    is_exact = solver == "wiener" and binned.optics.circular
    return Solution(
        camera,
        capture,
        binned.seen.grid,
        partial(_solve, binned, solver, iterations, setup.field),
        partial(_residual, binned),
        sensor_noise=binned.binning * float(binned.spectra.noise(binned.seen.grid).mean().sqrt()),
        mismatch=lambda: fingerprint().mismatch(),
        solver=solver,
        binning=binned.binning,
        exact_to=_exact_to(binned) if is_exact else 0.0,
        psf_scale=scale,
    )


def _solve(
    binned: Binned,
    solver: Solver,
    steps: int | None,
    field: float | None,
    noisier: float,
) -> Light:
    assumed = spectra = binned.spectra.noisier(noisier)
    linear = partial(
        wiener,
        binned.optics,
        binned.capture,
        valid=binned.valid,
        iterations=steps if solver == "wiener" else None,
        field=field,
        # FISTA takes thousands of steps to mend a rough start; one who counts them wants speed.
        rough=solver != "wiener" and (solver != "fista" or steps is not None),
    )
    room, optics = None, binned.optics.surrounded
    if field is None and is_lit_from_beyond(binned):
        room = solve_room(binned, spectra)
    else:
        # Where no light does come from beyond, knowing that is worth more than total variation.
        values, misfit = linear(spectra)
        # What the PSF cannot explain acts as noise, so it counts as such.
        if misfit > _MODEL_ERROR:
            spectra = spectra.noisier(min(misfit, _MOST_MODEL_ERROR))
            values, _ = linear(spectra)
        is_open = field is None and solver == "wiener" and steps is None and may_be_in_room(binned)
        if is_open and (doubt := negative_share(values, optics.size)) > _PLAID:
            other = solve_room(binned, assumed)
            room = other if negative_share(other.light, optics.size) < doubt / 2 else None
    if room:
        values, optics, spectra = room.light, room.optics, assumed
    beyond = room.from_beyond if room else 0.0
    noise = estimate_noise(binned.seen, spectra)
    if solver == "wiener":
        return Light(
            values,
            noise,
            Passband(values, optics if room else binned.optics, spectra),
            from_beyond=beyond,
        )
    if solver == "correlation":
        return Light(values, noise, shown=correlation(binned.optics, binned.capture))

    support, changes = None, list[float]()
    if size_of(values) != optics.grid:  # Light stays where the linear solution allowed it.
        support = torch.zeros(1, *optics.grid)
        support[:, *centred(optics.size, field or 1)] = 1
    iterate = (
        partial(admm, weight=_variation_weight(values, assumed, optics.size))
        if solver == "admm"
        # One ridge for all channels, and no larger than the step allows.
        else partial(fista, weight=assumed.ridge(optics.grid)[0].clamp_max(0.5))
    )
    values = iterate(
        optics,
        binned.capture,
        steps=steps,
        start=wrap(values, optics.grid),
        valid=binned.valid,
        support=support,
        changes=changes,
    )
    return Light(values, noise, changes=changes, from_beyond=beyond)


def _variation_weight(linear: Tensor, spectra: Spectra, size: Size) -> float:
    """That of a Laplace prior with the linear estimate's own mean gradient, against the noise."""
    lit = linear[:, : size[0], : size[1]].clamp_min(0)
    slope = (lit.diff(dim=2).abs() * lit[..., 1:]).sum() / lit.sum().clamp_min(1e-20)
    return _VARIATION * float(spectra.noise(size).mean()) / max(float(slope), 1e-12)


def _residual(binned: Binned, scene: Tensor, floor: float) -> float:
    optics = binned.optics.surrounded
    if size_of(scene) not in (optics.size, optics.grid):
        optics = Surrounded(binned.optics, size_of(scene))
    error = optics(wrap(scene, optics.grid)) - binned.capture
    error = to_axes(error if binned.valid is None else error * binned.valid)
    noise = binned.spectra.noise(binned.seen.grid).clamp_min(binned.seen.gain.median() * floor**2)
    # The mean is left out: a mask passes it thousands of times better than anything else.
    spectrum = torch.fft.rfft2(error - error.mean((1, 2), keepdim=True), norm="ortho")
    return float((squared(spectrum) / noise).mean().sqrt())


def _exact_to(binned: Binned) -> float:
    """The radius of a disc as large as the frequencies whose signal is ten times their noise."""
    exact = binned.seen.gain > 10 * binned.spectra.ridge(binned.seen.grid)[0]
    return min(math.sqrt(float(exact.float().mean()) / math.pi), 0.5)

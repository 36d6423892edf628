"""Finding what a camera did to its frames: sRGB's curve, a black level, and an uneven gain.

Under the right reading of capture and PSF, a scene of little total variation explains the capture;
under a wrong one none does. Each reading is tried on a coarse grid, in grey.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from torch import Tensor
from torch.nn import functional as F

from lineament.cameras.flat import bowl
from lineament.cameras.lensless import LenslessCamera
from lineament.cameras.psfs import EDGE, continued
from lineament.cameras.setup import Setup
from lineament.physics import Convolve
from lineament.physics.convolution import rescale
from lineament.pixels import blur, size_of, to_linear
from lineament.solvers.binning import bin_psf, fill_gaps
from lineament.solvers.surround import LEAST_ROOM_SIDE, Fit, coarse_to_fine
from lineament.solvers.variation import face_band_gain
from lineament.solvers.wiener import light_reaches_edge

_SIDE = 400
_LEVELS = (4, 3.0, 120), (2, 1.5, 50)
_BETTER, _PLAINLY = 0.97, 5
"""A reading's cost must be under the first share of the plain one's. At the second factor either
way, the coarsest grid decides."""
_LEAST_BLACK = 1e-4
"""Of the PSF's peak."""
_GAIN_STEP, _MOST_STEPS = 1.3, 6
_SURE_GAIN = {1: 0.95, -1: 0.6}
"""For a gain that rises outwards, and for one that falls. A falling one also makes the steps
settle sooner, so it must do far better."""
_UNEXPLAINED, _SURE_OVERFILL = 1.5, 0.9
"""A room that the camera's model explains costs under half of the first."""
_HOPELESS = 30
"""No black level or gain makes up for a curve that costs so many times as much."""
OVERFILL = 1.5
"""A PSF that overfills the sensor is continued to so many times its size."""


@dataclass(frozen=True)
class Encoding:
    """How the values of a capture and its PSF relate to light."""

    srgb: bool = False
    black_level: float = 0.0
    """After the curve is undone."""
    capture_has_level: bool = True
    corner_gain: float = 1.0
    overfills: bool = False
    """The mask goes on beyond the PSF's edge."""

    def capture(self, values: Tensor) -> Tensor:
        return self._light(values, self.black_level * self.capture_has_level)

    def psf(self, values: Tensor) -> Tensor:
        return self._light(values, self.black_level)

    def _light(self, values: Tensor, black: float) -> Tensor:
        values = to_linear(values) if self.srgb else values
        values = values - black if black else values
        return values if self.corner_gain == 1 else values / bowl(size_of(values), self.corner_gain)


def find_encoding(capture: Tensor, camera: LenslessCamera, scale: float, counts: float) -> Encoding:
    """Whatever the camera leaves unstated.

    Args:
        capture: As it was read, with NaN where a pixel is left out.
        camera: With its PSF as it was read.
        scale: By which that PSF fits the capture.
        counts: What a value of 1 stood for. The curve is tried only in 8 bits.
    """
    binning, readout = -(-max(size_of(capture)) // _SIDE), camera.setup.readout
    if min(size_of(capture)) < LEAST_ROOM_SIDE * binning:
        return Encoding()
    frames = _Frames(capture, binning, _small_psfs(camera, binning), scale)
    linear, curved = _Trial(Encoding(), frames), _Trial(Encoding(srgb=True), frames)
    best = _completed(linear, camera.setup, counts)
    is_open = readout.srgb is None and readout.black_level is None and readout.flat is None
    is_open &= counts == 255 and frames.psfs.peak <= 1
    if is_open and curved.cost(0) < _HOPELESS * linear.cost(0):
        curved = _completed(curved, camera.setup, math.inf)
        best = curved if curved.against(best) < _BETTER else best
    return best.encoding


def _completed(best: "_Trial", setup: Setup, counts: float) -> "_Trial":
    """With all but the curve found."""
    readout, frames = setup.readout, best.frames
    form = frames.psfs.form(best.encoding.srgb)
    # Noise that was clipped at zero leaves a floor too, of under one count.
    least = max(_LEAST_BLACK * frames.psfs.peak, (counts > 1) / counts)
    if readout.black_level is None and readout.flat is None and least < form.floor < form.dimmest:
        # A capture that is darker than the level has had it taken off already.
        has_level = bool(best.encoding.capture(frames.capture).min() > 0.9 * form.floor)
        best = best.or_better(black_level=form.floor, capture_has_level=has_level)
    if not light_reaches_edge(best.encoding.capture(frames.capture)):
        return best
    if setup.overfills is None and _reaches_edge(best.psf) and best.cost(1) > _UNEXPLAINED:
        # So wide a PSF settles too slowly on the finer grid to be judged there.
        wider = best.but(overfills=True)
        if wider.cost(0) < _SURE_OVERFILL * best.cost(0):
            return wider
    return _with_gain(best) if readout.corner_gain is None and readout.flat is None else best


@dataclass(frozen=True, eq=False)
class _Form:
    grey: Tensor
    floor: float
    dimmest: float
    """The least of its colours' means."""


class _SmallPsfs:
    """A camera's PSF in grey, with and without the curve undone."""

    def __init__(self, psf: Tensor, binning: int) -> None:
        self._psf, self._binning = psf if psf.dim() == 3 else psf[None], binning
        self.peak = float(psf.max())
        self._forms: dict[bool, _Form] = {}

    def form(self, srgb: bool) -> _Form:
        if srgb not in self._forms:
            colours = to_linear(self._psf) if srgb else self._psf
            grey = colours.mean(0, keepdim=True)
            self._forms[srgb] = _Form(
                bin_psf(grey, self._binning) * grey.sum() / self._binning**2,
                _floor(F.avg_pool2d(grey, self._binning)),
                float(colours.mean((1, 2)).min()),
            )
        return self._forms[srgb]


@lru_cache(maxsize=2)
def _small_psfs(camera: LenslessCamera, binning: int) -> _SmallPsfs:
    assert isinstance(camera.psf, Tensor)
    return _SmallPsfs(camera.psf, binning)


@dataclass(frozen=True, eq=False)
class _Frames:
    whole: Tensor
    binning: int
    psfs: _SmallPsfs
    scale: float

    @cached_property
    def capture(self) -> Tensor:
        """It is smooth, so a curve may follow the binning."""
        return fill_gaps(self.whole, self.binning)[0]


class _Trial:
    """One reading, solved no further than it takes to tell it from another."""

    def __init__(self, encoding: Encoding, frames: _Frames) -> None:
        self.encoding, self.frames = encoding, frames
        self._fits: list[Fit] = []

    @cached_property
    def psf(self) -> Tensor:
        form = self.frames.psfs.form(self.encoding.srgb)
        return replace(self.encoding, srgb=False).psf(form.grey)

    def but(self, **changes: float) -> "_Trial":
        return _Trial(replace(self.encoding, **changes), self.frames)  # type: ignore[arg-type]

    def or_better(self, **changes: float) -> "_Trial":
        other = self.but(**changes)
        return other if other.against(self) < _BETTER else self

    def against(self, other: "_Trial") -> float:
        """Its cost over the other's."""
        ratio = self.cost(0) / other.cost(0)
        return self.cost(1) / other.cost(1) if 1 / _PLAINLY < ratio < _PLAINLY else ratio

    def cost(self, level: int) -> float:
        """Of the best scene, in units of the capture's slopes, which a curve or a gain changes."""
        while len(self._fits) <= level:
            self._fits.append(next(self._solving))
        return self._fits[level].cost + 1e-30

    @cached_property
    def _solving(self) -> Iterator[Fit]:
        even = replace(self.encoding, corner_gain=1).capture(self.frames.capture).mean(0, True)
        size, psf = size_of(even), rescale(self.psf, self.frames.scale)
        gain = bowl(size, self.encoding.corner_gain)
        unit = even.diff(dim=2).abs().mean() * (-gain.log()).mean().exp() + 1e-30
        psf = continued(psf, size, OVERFILL) if self.encoding.overfills else psf
        optics = Convolve(psf / psf.sum(), size)
        return coarse_to_fine(
            optics, even / gain / unit, 0.3 * face_band_gain(optics) ** 0.5, _LEVELS
        )


def _with_gain(even: _Trial) -> _Trial:
    """Steps away from an even gain while the cost falls, and then halves the step twice."""

    def tried(start: _Trial, steps: float) -> _Trial:
        return start.but(corner_gain=start.encoding.corner_gain * _GAIN_STEP**steps)

    for sign, sure in _SURE_GAIN.items():
        best, ahead = even, tried(even, sign)
        if ahead.cost(0) > (1.05 if sign > 0 else 0.7) * even.cost(0):
            continue
        for _ in range(_MOST_STEPS):
            if ahead.cost(1) >= best.cost(1):
                break
            best, ahead = ahead, tried(ahead, sign)
        if best.cost(1) < sure * even.cost(1):
            for share in (0.5, 0.25):
                sides = (tried(best, side * share) for side in (1, -1))
                best = next((side for side in sides if side.cost(1) < best.cost(1)), best)
            return best
    return even


def _reaches_edge(psf: Tensor) -> bool:
    inner = psf[:, EDGE:-EDGE, EDGE:-EDGE]
    return min(size_of(psf)) > 4 * EDGE and light_reaches_edge(inner)


def _floor(grey: Tensor) -> float:
    """The mean of its darkest parts. Other rows choose them, so that noise does not bias it."""
    if min(size_of(grey)) < 2:
        return 0.0
    smooth = blur(grey[:, :-1:2], 2)
    return float(grey[:, 1::2][smooth <= smooth.quantile(0.1)].mean())

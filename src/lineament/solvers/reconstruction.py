"""A lensless solution as a `Measurement`: shading removed, exposed, and in sRGB."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

from torch import Tensor

from lineament.cameras.lensless import LenslessCamera
from lineament.pixels import Size, blur, relight
from lineament.solvers.measurement import Window
from lineament.solvers.passband import Passband
from lineament.solvers.wiener import develop

_WHITE_QUANTILE, _WHITE = 0.997, 0.9
_SCENE_NOISE_FLOOR = 2 / 255


@dataclass(frozen=True, eq=False)
class Solution:
    """What a solver found, in the units of the capture that it was given."""

    light: Tensor
    size: Size
    """The part of `light` that is shown; any more lies around that field."""
    residual: Callable[[Tensor, float], float]
    """Of a scene like `light`, in units of the noise, given a floor for that in the scene."""
    pooled: Callable[[int], tuple[Tensor, float]]
    """Light and its noise, with as much noise let through as a mean of so many frames removes."""
    noise: float
    binning: int = 1
    shown: Tensor | None = None
    """A picture to show in place of the light."""
    exact_to: float = 0.0
    mismatch: str | None = None
    """Why the PSF does not explain the capture, if it does not."""
    psf_scale: float = 1.0
    solver: str = "separable"
    passband: Passband | None = None
    capture: Tensor | None = None
    """Before binning, with NaN where a pixel is left out."""
    changes: list[float] = field(default_factory=list)
    """How much each step of ADMM or FISTA changed the scene."""

    def field_of(self, light: Tensor) -> Tensor:
        return light[:, : self.size[0], : self.size[1]]


@dataclass(frozen=True, eq=False)
class Reconstruction:
    picture: Tensor
    input_size: Size
    binning: int
    exact_to: float
    left_out: int
    """Pixels that were saturated, hot or missing."""
    solution: Solution
    camera: LenslessCamera
    gain: float
    """From the solution's light to the scene's, where there is no shading."""
    lift: Tensor | None
    lensless: bool = True

    @classmethod
    def of(
        cls,
        solution: Solution,
        camera: LenslessCamera,
        unit: float,
        input_size: Size,
        pitch: int,
        left_out: int,
    ) -> Self:
        light, lift = solution.field_of(solution.light), None
        if camera.setup.shading is not None:
            # Where there is no light above the noise, there is nothing to lift but that noise.
            lit = (
                blur(light.mean(0, keepdim=True), max(solution.size) / 80)
                / (solution.noise + 1e-12)
                - 0.3
            ).clamp(0, 1)
            lift = 1 + (1 / camera.setup.shading_at(solution.size) - 1) * lit
        gain = (
            camera.gain * unit
            if camera.gain
            else _expose(light if lift is None else light * lift.clamp_max(3))
        )
        picture = solution.shown
        if picture is None:
            picture = _to_picture(camera, light * gain, solution.noise * gain, lift)
        binning = solution.binning * pitch
        return cls(
            picture, input_size, binning, solution.exact_to, left_out, solution, camera, gain, lift
        )

    @property
    def capture(self) -> Tensor:
        """In the scene's units."""
        assert self.solution.capture is not None
        return self.solution.capture * self.gain

    @property
    def passband(self) -> Passband | None:
        """In the scene's units, if the picture is a Wiener filter's."""
        if not (held := self.solution.passband):
            return None
        return replace(
            held, light=held.light * self.gain, is_linear=self.camera.transfer == "linear"
        )

    def noise(self, window: Window) -> float:
        # Twice the light's: the sRGB curve steepens it, and it lies at the scale of features.
        return 2 * self.solution.noise * self.gain

    def pooled_light(self, frames: int) -> tuple[Tensor, float]:
        """For a mean of so many frames: this one's share of the light, and the mean's noise."""
        light, noise = self.solution.pooled(frames)
        return self.solution.field_of(light) * self.gain, noise * self.gain

    def to_picture(self, light: Tensor, noise: float) -> Tensor:
        return _to_picture(self.camera, light, noise, self.lift)

    def residual(self, window: Window, patch: Tensor, weight: Tensor) -> float:
        light = self.solution.light.clone()
        gain = self.gain if self.lift is None else self.gain * self.lift[:, *window]
        light[:, *window].lerp_(self.camera.light(patch) / gain, weight)
        return self.solution.residual(light, _SCENE_NOISE_FLOOR / self.gain)


def _to_picture(camera: LenslessCamera, light: Tensor, noise: float, lift: Tensor | None) -> Tensor:
    if camera.transfer == "display":
        return light if lift is None else light * lift
    return relight(develop(light, noise), lift)


def _expose(light: Tensor) -> float:
    """The gain that brings the scene's highlights just under white."""
    brightest = light.amax(0).flatten()
    white = float(brightest.kthvalue(math.ceil(_WHITE_QUANTILE * len(brightest))).values)
    return _WHITE / white if white > 1e-9 else 1.0

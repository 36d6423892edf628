"""A lensless capture with its solution: shading removed, exposed, and in sRGB."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from lineament.cameras.lensless import LenslessCamera
from lineament.cameras.setup import Setup
from lineament.faces.alignment import between
from lineament.faces.finder import Search
from lineament.faces.placing import Patch
from lineament.files.captures import RawFrame
from lineament.options import Solver
from lineament.physics import Sensor
from lineament.pixels import Size, Window, blur, relight, size_of, to_display, warp
from lineament.problems.observation import Observation
from lineament.problems.replay import SpectralReplay
from lineament.problems.solved import Estimate, SolvedFrame, View
from lineament.solvers.ground import cleared
from lineament.solvers.inversion import Light
from lineament.solvers.lensless import Solution, fit_capture
from lineament.solvers.wiener import develop

SEARCH = Search(smallest=1 / 10, detector=False, alike=True)
"""A mask's scene holds few faces, each of them large; and a bare sensor may lie any way round."""
_WHITE_QUANTILE, _WHITE = 0.997, 0.9
_SCENE_NOISE_FLOOR = 2 / 255


@dataclass(frozen=True, eq=False)
class SolvedCapture(SolvedFrame):
    solution: Solution
    light: Light
    gain: float
    """From the solution's light to the scene's, where there is no shading."""
    shading_gain: Tensor | None

    @classmethod
    def of(
        cls,
        frame: RawFrame,
        camera: LenslessCamera,
        solver: Solver | None = None,
        iterations: int | None = None,
        noisier: float = 1.0,
    ) -> Self:
        """`noisier` multiplies the power that the noise is found to have."""
        solution = fit_capture(frame, camera, solver, iterations)
        light, shading_gain = solution.light(noisier), None
        values = solution.field_of(light.values)
        if camera.setup.shading is not None:
            # Where there is no light above the noise, there is nothing to raise but that noise.
            level = blur(values.mean(0, keepdim=True), max(solution.size) / 80)
            lit = (level / (light.noise + 1e-12) - 0.3).clamp(0, 1)
            shading_gain = 1 + (1 / camera.setup.shading_at(solution.size) - 1) * lit
        if camera.gain:
            gain = camera.gain * solution.unit
        else:
            gain = exposure(values if shading_gain is None else values * shading_gain.clamp_max(3))
        picture = light.shown
        if picture is None:
            # Only a linear solution has negative light to bend away from.
            noise = light.noise * gain * (light.solver not in ("admm", "fista"))
            picture = _to_picture(camera, values * gain, noise, shading_gain)
        return cls(picture, solution, light, gain, shading_gain)

    @property
    def input_size(self) -> Size:
        height, width = self.solution.camera.scene_size
        return height * self.solution.pitch, width * self.solution.pitch

    @property
    def binning(self) -> int:
        return self.solution.binning * self.solution.pitch

    @property
    def search(self) -> Search:
        return SEARCH

    @property
    def scene_light(self) -> Tensor:
        """Of the sensor's field, with white at 1. Noise carries a linear solution below 0."""
        light = self.solution.field_of(self.light.values) * self.gain
        return light if self.shading_gain is None else light * self.shading_gain

    @property
    def scene(self) -> Tensor:
        if not self.solution.is_cleared or self.light.solver == "admm":
            return self.picture
        light = cleared(self.solution.field_of(self.light.values) * self.gain)
        return _to_picture(self.solution.camera, light, 0, self.shading_gain)

    @property
    def doubt(self) -> str | None:
        return self.solution.doubt()

    def noise(self, window: Window) -> float:
        # Twice the light's: the sRGB curve steepens it, and it lies at the scale of features.
        return 2 * self.light.noise * self.gain

    def observe(self, views: Sequence[View[Self]]) -> Observation:
        """Every pixel of a mask's sensor sees the face, so the frames are whole."""
        camera, channels = self.solution.camera, len(self.solution.capture)
        captures = [view.frame.solution.capture.expand(channels, -1, -1) for view in views]
        frames = torch.stack(captures).mul_(self.gain)
        valid, sensor = ~frames.isnan(), Sensor(read_noise=self.solution.sensor_noise * self.gain)
        is_shaded = camera.setup.shading is not None
        return Observation(
            frames.nan_to_num_(0),
            valid.float(),
            replace(camera, gain=1, sensor=sensor, setup=Setup(shading=camera.setup.shading)),
            [view.square.rescaled(view.frame.solution.binning) for view in views],
            [view.frame._unbent(self.gain) for view in views],
            [view.number for view in views],
            [0] * len(views),
            camera.setup.shading_at(camera.scene_size) if is_shaded else None,
        )

    def _unbent(self, gain: float) -> Tensor:
        """In sRGB, with its negative light: bent to zero, the dark parts would add up to a glow."""
        light = self.scene_light * (gain / self.gain)
        return to_display(light) if self.solution.camera.transfer == "linear" else light

    def estimate(self, views: Sequence[View[Self]], observation: Observation) -> Estimate:
        square = views[0].square
        if views[1:]:
            return Estimate(self._fused(views), square, square.side, 1, None, 0, self.shading_gain)
        replay, exact_to = None, self.solution.exact_to
        if passband := self.light.passband:
            is_linear = self.solution.camera.transfer == "linear"
            passband = replace(passband, light=passband.light * self.gain, is_linear=is_linear)
            replay = SpectralReplay(passband, square)
        return Estimate(self.picture, square, square.side, 1, replay, exact_to, self.shading_gain)

    def _fused(self, views: Sequence[View[Self]]) -> Tensor:
        """Convolution commutes with motion, so each frame is solved as if it were the mean."""
        square, size = views[0].square, size_of(self.picture)
        middle = square.moved(scale=0.6).window(size)
        total, count = torch.zeros_like(self.picture), torch.zeros(1, *size)
        # A Wiener filter weighs the noise's power; a bound or a threshold, its amplitude.
        noisier = len(views) ** (-1 if self.light.passband else -0.5)
        for view in views:
            light = view.frame.solution.light(noisier)
            values = view.frame.solution.field_of(light.values) * view.frame.gain
            values = values if light.shown is None else light.shown
            values = warp(values, between(square, view.square), size).expand_as(total)
            if view is views[0]:
                level, noise = values[:, *middle].mean(), light.noise * self.gain
            weights = view.weights(square, size)
            total += values * (level / values[:, *middle].mean()) * weights
            count += weights
        if self.light.shown is not None:
            return total / count
        return _to_picture(self.solution.camera, total / count, noise, self.shading_gain)

    def residual(self, patch: Patch, observation: Observation) -> float:
        light, gain = self.light.values.clone(), torch.tensor(self.gain)
        if self.shading_gain is not None:
            gain = gain * self.shading_gain[:, *patch.window]
        light[:, *patch.window].lerp_(self.solution.camera.light(patch.pixels) / gain, patch.weight)
        return self.solution.residual(light, self.light, _SCENE_NOISE_FLOOR / self.gain)


def _to_picture(
    camera: LenslessCamera, light: Tensor, noise: float, shading_gain: Tensor | None
) -> Tensor:
    if camera.transfer == "display":
        return light if shading_gain is None else light * shading_gain
    return relight(develop(light, noise), shading_gain)


def exposure(light: Tensor) -> float:
    """The gain that brings the scene's highlights just under white."""
    brightest = light.amax(0).flatten()
    white = float(brightest.kthvalue(math.ceil(_WHITE_QUANTILE * len(brightest))).values)
    return _WHITE / white if white > 1e-9 else 1.0

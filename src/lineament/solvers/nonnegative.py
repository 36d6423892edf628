"""Solvers that know light is never negative: ADMM with total variation, and FISTA.

Both take the scene to be larger than the sensor unless a support says otherwise, start from a
linear estimate, and stop when the scene no longer changes.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lineament.cameras.convolution import wrap
from lineament.pixels import Size
from lineament.solvers.binning import Binned
from lineament.solvers.periodogram import squared
from lineament.solvers.spectrum import frequencies

_ADMM_SETTLED, _FISTA_SETTLED = 2e-3, 3e-4
_MOST_STEPS = 300
_FACE_BAND = 0.06
"""Cycles per pixel at which ADMM's penalties are matched to the camera's gain."""
_VARIATION = 0.12


@dataclass(frozen=True, eq=False)
class Problem:
    binned: Binned
    start: Tensor
    """A linear estimate, of the sensor's size or the whole grid's."""
    support: Tensor | None = None
    """(1, *grid): zero where no light can come from."""
    iterations: int | None = None

    @cached_property
    def sensor(self) -> tuple[slice, slice, slice]:
        height, width = self.binned.optics.size
        return slice(None), slice(height), slice(width)

    def project(self, x: Tensor, out: Tensor | None = None) -> Tensor:
        x = torch.clamp_min(x, 0, out=out)
        return x if self.support is None else x.mul_(self.support)

    def is_done(self, changes: list[float], x: Tensor, previous: Tensor, settled: float) -> bool:
        """Adds this step's relative change to `changes`."""
        now, before = (y.flatten(0, 1)[::3].numpy() for y in (x, previous))
        changes.append(cv2.norm(now, before) / (cv2.norm(now) + 1e-20))
        if self.iterations:
            return len(changes) >= self.iterations
        return len(changes) >= _MOST_STEPS or (len(changes) > 10 and max(changes[-3:]) < settled)


def admm(problem: Problem) -> tuple[Tensor, list[float]]:
    """argmin ½ |y − crop(H x)|² + λ |∇x|₁ with x ≥ 0; and each step's change.

    It splits v = H x, u = ∇x and w = x, so that each step is a few FFTs. The weight λ is that of
    a Laplace prior with the linear estimate's own mean gradient, against the estimated noise.
    """
    binned, sensor = problem.binned, problem.sensor
    grid, transfer = binned.optics.grid, binned.optics.transfer
    x = wrap(problem.start, grid)
    noise = float(binned.spectra.noise(binned.seen.grid).mean())
    lit = problem.start[sensor].clamp_min(0)
    slope = (lit.diff(dim=2).abs() * lit[..., 1:]).sum() / lit.sum().clamp_min(1e-20)
    weight = _VARIATION * noise / max(float(slope), 1e-12)

    band = (frequencies(grid) / _FACE_BAND - 1).abs() < 0.5
    gain = squared(transfer)
    to_data, to_light = 0.1, 0.03 * float(gain.mean(0)[band].median() if band.any() else 1)
    to_slope = 2 * to_light
    rows, columns = torch.fft.fftfreq(grid[0])[:, None], torch.fft.rfftfreq(grid[1])
    laplacian = 4 * (torch.pi * rows).sin().square() + 4 * (torch.pi * columns).sin().square()
    inverse = 1 / (to_data * gain + to_slope * laplacian + to_light)
    from_data, from_scene = transfer.conj() * to_data * inverse, (to_light * inverse).to(transfer)
    pull = 1 / (1 + to_data) * (1 if binned.valid is None else binned.valid)
    bound = weight / to_slope

    spectrum = torch.fft.rfft2(x)
    data_dual, light_dual = torch.zeros_like(binned.capture), torch.zeros_like(x)
    down_dual, across_dual = torch.zeros_like(x), torch.zeros_like(x)
    changes: list[float] = []
    while True:
        # Each dual is what its proximal step takes away, so a target is the value plus the old
        # dual, less twice the new one. Off the sensor the data's dual stays zero.
        blurred = torch.fft.irfft2(spectrum * transfer, grid)
        seen = blurred[sensor].add_(data_dual)
        data_dual = (seen - binned.capture).mul_(pull)
        seen.add_(data_dual, alpha=-2)

        target = x + light_dual
        light = problem.project(target)
        light_dual = target.sub_(light)
        target = light - light_dual
        for dim, dual in ((1, down_dual), (2, across_dual)):
            step = x.roll(-1, dim).sub_(x).add_(dual)
            step.add_(torch.clamp(step, -bound, bound, out=dual), alpha=-2)
            target.add_(step.roll(1, dim).sub_(step), alpha=to_slope / to_light)

        spectrum = (
            torch.fft.rfft2(blurred).mul_(from_data).addcmul_(torch.fft.rfft2(target), from_scene)
        )
        previous, x = x, torch.fft.irfft2(spectrum, grid)
        if problem.is_done(changes, x, previous, _ADMM_SETTLED):
            return problem.project(x), changes


def fista(problem: Problem) -> tuple[Tensor, list[float]]:
    """The Wiener estimate's own cost, with x ≥ 0, by accelerated projected gradients."""
    binned, sensor = problem.binned, problem.sensor
    grid, transfer = binned.optics.grid, binned.optics.transfer
    # One ridge for all channels, and no larger than the step allows.
    ridge = binned.spectra.ridge(grid)[0].clamp_max(0.5)
    step = 1 / float((squared(transfer) + ridge).max())
    forward, back = _packed(transfer, grid), _packed(-step * transfer.conj(), grid)
    keep = cv2.mulSpectrums(np.ones(grid, np.float32), _packed(1 - step * ridge, grid), 0)
    x = problem.project(wrap(problem.start, grid)).contiguous()
    ahead, previous = x.clone(), x.clone()
    error, spectrum, work = np.zeros((3, *grid), np.float32)
    capture, rows = binned.capture.contiguous().numpy(), binned.optics.size[0]
    window, changes = sensor[1:], list[float]()
    while True:
        x, previous = previous, x
        # Four transforms are nearly all of a step, and OpenCV's take two thirds of torch's time.
        for channel, (plane, result) in enumerate(zip(ahead.numpy(), x.numpy(), strict=True)):
            own = channel % len(forward)
            cv2.dft(plane, spectrum)
            cv2.idft(cv2.mulSpectrums(spectrum, forward[own], 0, work), work, 0, rows)
            np.subtract(work[window], capture[channel], out=error[window])
            if binned.valid is not None:
                error[window] *= binned.valid[channel].numpy()
            np.multiply(spectrum, keep, out=spectrum)
            cv2.mulSpectrums(cv2.dft(error, work, 0, rows), back[own], 0, work)
            np.add(spectrum, work, out=spectrum)
            cv2.idft(spectrum, result)
        if problem.is_done(changes, problem.project(x, x), previous, _FISTA_SETTLED):
            return x, changes
        torch.lerp(previous, x, 1 + len(changes) / (len(changes) + 3), out=ahead)


def _packed(half: Tensor, grid: Size) -> NDArray[np.float32]:
    """Half spectra in OpenCV's layout, divided by the area as its inverse transform is not."""
    planes = torch.fft.irfft2(half.to(torch.complex128), grid).view(-1, *grid).numpy()
    packed = np.stack([cv2.dft(plane) / plane.size for plane in planes])
    return packed.astype(np.float32).reshape(*half.shape[:-2], *grid)

"""ADMM for total variation, with light that is never negative."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from lineament.physics import Convolve, Operator
from lineament.physics.conjugate import conjugate_gradients
from lineament.physics.convolution import filtered, squared, wrap
from lineament.pixels import Size, size_of
from lineament.solvers.convergence import Convergence
from lineament.solvers.spectrum import frequencies

_SETTLED = 2e-3
_FACE_BAND = 0.06
"""Cycles per pixel at which the penalties are matched to the operator's gain."""
_INNER_STEPS = 6
DataStep = Callable[[Tensor, Tensor], Tensor]
"""From the scene, and where the two priors pull it, to the next scene."""


@dataclass(frozen=True)
class Penalties:
    """On the splits. They change how fast the steps settle, and not where."""

    data: float = 0.1
    """On a convolution's v = psf ∗ x."""
    light: float = 0.03
    """On w = x, in units of that convolution's gain."""
    slope: float = 2.0
    """On u = ∇x, over that on w."""


_USUAL = Penalties()


@torch.no_grad()
def admm(
    operator: Operator,
    capture: Tensor,
    weight: float,
    steps: int | None = None,
    *,
    start: Tensor | None = None,
    valid: Tensor | None = None,
    support: Tensor | None = None,
    changes: list[float] | None = None,
    penalties: Penalties = _USUAL,
) -> Tensor:
    """argmin ½ |valid · (y − A x)|² + weight · |∇x|₁, with x ≥ 0.

    It splits u = ∇x and w = x. The differences wrap round the scene's edges; for a `Convolve`,
    round those of its `grid`, which is dark beyond the scene.

    Args:
        operator: A.
        capture: y.
        weight: Of the total variation.
        steps: Exactly this many; by default until the scene no longer changes.
        start: A first guess; by default darkness.
        valid: 0 where a pixel of the capture is left out, and 1 elsewhere.
        support: 0 where no light can come from, and 1 elsewhere.
        changes: Each step's relative change is appended to it.
        penalties: For problems that settle slowly with the usual ones.
    """
    x = torch.zeros_like(operator.adjoint(capture)) if start is None else start
    height, width = operator.scene_size
    if isinstance(operator, Convolve):
        if operator.grid != operator.scene_size:  # The rest of the grid is dark.
            lit = torch.ones_like(x) if support is None else support.expand_as(x)
            support = wrap(lit, operator.grid)
        x = wrap(x, operator.grid)
        data_step, penalty = _by_transforms(operator, capture, valid, x, penalties)
    else:
        data_step, penalty = _by_gradients(operator, capture, valid, x, penalties)

    def project(scene: Tensor) -> Tensor:
        return scene.clamp_min(0) if support is None else scene.clamp_min(0).mul_(support)

    bound = weight / (penalties.slope * penalty)
    light_dual, down_dual, across_dual = (torch.zeros_like(x) for _ in range(3))
    convergence = Convergence(steps, _SETTLED)
    while True:
        # Each dual is what its proximal step takes away, so a target is the value plus the old
        # dual, less twice the new one.
        target = x + light_dual
        light = project(target)
        light_dual = target.sub_(light)
        target = light - light_dual
        for dim, dual in ((-2, down_dual), (-1, across_dual)):
            step = x.roll(-1, dim).sub_(x).add_(dual)
            step.add_(torch.clamp(step, -bound, bound, out=dual), alpha=-2)
            target.add_(step.roll(1, dim).sub_(step), alpha=penalties.slope)
        previous, x = x, data_step(x, target)
        if convergence.is_reached(x, previous):
            if changes is not None:
                changes += convergence.changes
            return project(x)[..., :height, :width]


def _by_transforms(
    optics: Convolve, capture: Tensor, valid: Tensor | None, start: Tensor, penalties: Penalties
) -> tuple[DataStep, float]:
    """Splitting v = psf ∗ x too, before the sensor crops it, leaves only divisions of spectra."""
    grid, transfer, gain = optics.grid, optics.transfer, squared(optics.transfer)
    to_data, penalty = penalties.data, penalties.light * face_band_gain(optics)
    rows, columns = torch.fft.fftfreq(grid[0])[:, None], torch.fft.rfftfreq(grid[1])
    laplacian = 4 * (torch.pi * rows).sin().square() + 4 * (torch.pi * columns).sin().square()
    inverse = 1 / (to_data * gain + penalty * (penalties.slope * laplacian.to(gain) + 1))
    from_data, from_scene = transfer.conj() * to_data * inverse, (penalty * inverse).to(transfer)
    pull = 1 / (1 + to_data) * (1 if valid is None else valid)
    spectrum, dual = torch.fft.rfft2(start), torch.zeros_like(capture)

    def step(_: Tensor, target: Tensor) -> Tensor:
        nonlocal spectrum, dual
        blurred = torch.fft.irfft2(spectrum * transfer, grid)
        # Off the sensor the data's dual stays zero.
        seen = blurred[..., : optics.size[0], : optics.size[1]].add_(dual)
        dual = (seen - capture).mul_(pull)
        seen.add_(dual, alpha=-2)
        spectrum = torch.fft.rfft2(blurred).mul_(from_data)
        return torch.fft.irfft2(spectrum.addcmul_(torch.fft.rfft2(target), from_scene), grid)

    return step, penalty


def _by_gradients(
    operator: Operator, capture: Tensor, valid: Tensor | None, start: Tensor, penalties: Penalties
) -> tuple[DataStep, float]:
    """For any operator: a few steps of conjugate gradients from the last scene."""
    kept = 1 if valid is None else valid
    noise = torch.randn(start.shape[-3:], generator=torch.Generator().manual_seed(0))
    probe = filtered(noise, _face_band(size_of(start))).to(start)
    gain = float(operator(probe).square().sum() / probe.square().sum())
    penalty = penalties.light / penalties.data * gain / 3
    seen = operator.adjoint(capture * kept)

    def matrix(x: Tensor) -> Tensor:
        bends = 4 * x - sum(x.roll(shift, dim) for shift in (1, -1) for dim in (-2, -1))
        return operator.adjoint(operator(x) * kept) + penalty * (x + penalties.slope * bends)

    def step(x: Tensor, target: Tensor) -> Tensor:
        return x + conjugate_gradients(matrix, seen + penalty * target - matrix(x), _INNER_STEPS)

    return step, penalty


def face_band_gain(optics: Convolve) -> float:
    """The median of |H|² at the frequencies where faces differ."""
    gain = squared(optics.transfer).flatten(0, -3).mean(0)
    return float(gain[_face_band(optics.grid).to(gain.device)].median())


def _face_band(grid: Size) -> Tensor:
    """Within a half spectrum; on a grid too small to have it, all of that."""
    band = (frequencies(grid) / _FACE_BAND - 1).abs() < 0.5
    return band if band.any() else ~band

"""One picture from many registered frames of an ordinary camera.

    x = argmin Σₖ |wₖ (yₖ − Sₖ x)|² + λ |∇²x|²

Every frame samples the same blurred scene, each at its own places (Sₖ). Solving for that scene on a
finer grid averages the noise away and undoes aliasing. The lens's blur is unknown; it stays in,
and the refiner removes it as it does from one frame.

Least squares would take all that JPEG rounded to zero for absent. The brightness of such frames is
solved again, with a misfit that costs nothing within JPEG's steps.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from lineament.pixels import Size, size_of, to_grey
from lineament.solvers.conjugate import conjugate_gradients
from lineament.solvers.jpeg import cosines, to_blocks, unrounded

_SMOOTHNESS = 0.1
_STEPS = 12
_BEND = 20 / 255
"""How large the scene's ∇² is taken to be, when frames are compressed."""
_LEAST_NOISE = 2.5 / 255
_ROUNDS, _STEPS_PER_ROUND = 5, 8


@dataclass(frozen=True, eq=False)
class Registered:
    pixels: Tensor
    matrix: NDArray[np.float64]
    """(2, 3): from these pixels to the fused picture's."""
    weight: Tensor | None = None
    """(1, h, w): how far each pixel shows what the first frame shows."""
    steps: Tensor | None = None
    """(64,): JPEG's, if it rounded blocks that start at the corner of `pixels`."""


class _Samples:
    """All the frames' pixels, block by block, and the operator that takes a scene to them."""

    def __init__(self, frames: list[Registered], size: Size) -> None:
        blocks = [to_blocks(_planes(frame)) for frame in frames]
        planes, self.size = torch.cat(blocks, 1).flatten(1), size
        places, last = planes[:2], torch.tensor(size[::-1])[:, None] - 1
        self.weights = planes[2] * ((places >= 0) & (places < last)).all(0)
        self.values = planes[3:]
        self.counts = [own.shape[1] for own in blocks]
        self._index, self._taps = _bilinear(places.clamp_min(0).minimum(last - 0.001), size)

    def forward(self, scene: Tensor) -> Tensor:
        corners = scene.flatten(1).index_select(1, self._index).unflatten(1, (4, -1))
        return (corners * self._taps).sum(1)

    def adjoint(self, values: Tensor) -> Tensor:
        total = values.new_zeros(len(values), self.size[0] * self.size[1])
        shares = (values[:, None] * self._taps).flatten(1)
        return total.index_add_(1, self._index, shares).unflatten(1, self.size)


def fuse_frames(frames: list[Registered], start: Tensor) -> Tensor:
    """The scene on the grid of `start`, a first guess that stays wherever no frame looks."""
    samples = _Samples(frames, size_of(start))

    def spread(values: Tensor) -> Tensor:
        return samples.adjoint(values * samples.weights)

    diagonal = 0.6 * samples.adjoint(samples.weights[None]) + 20 * _SMOOTHNESS
    target = spread(samples.values - samples.forward(start)) - _SMOOTHNESS * _bend(start)
    fused = start + conjugate_gradients(
        lambda x: spread(samples.forward(x)) + _SMOOTHNESS * _bend(x),
        target,
        lambda x: x / diagonal,
        _STEPS,
        0,
    )
    if all(frame.steps is None for frame in frames):
        return fused
    steps = [torch.full((64,), 1 / 255) if f.steps is None else f.steps for f in frames]
    each = torch.stack(steps).repeat_interleave(torch.tensor(samples.counts), dim=0)
    grey = to_grey(fused)
    return fused + _unround(samples, each, grey) - grey


def _unround(samples: _Samples, steps: Tensor, grey: Tensor) -> Tensor:
    """The likeliest brightness, given each block's steps, by damped Newton steps."""
    root = samples.weights.sqrt()
    seen = to_grey(samples.values[:, None])[0]

    def coefficients(values: Tensor) -> Tensor:
        return (values * root).view(-1, 64) @ cosines()

    def spread(values: Tensor) -> Tensor:
        return samples.adjoint((values @ cosines().T).view(1, -1) * root)

    # The coarsest coefficients are seldom zero, so their rounding adds a known variance.
    misfit = coefficients(seen - samples.forward(grey))
    variance = (misfit.square() - steps.square() / 12)[:, [0, 1, 8]].mean()
    noise = max(float(variance), _LEAST_NOISE**2) ** 0.5
    stiffness = (noise / _BEND) ** 2
    # Within a step the misfit is flat, and would let a Newton step run away.
    least = noise**2 / (noise**2 + steps.square() / 12)

    def curvature(slope: Tensor, x: Tensor) -> Tensor:
        return spread(slope * coefficients(samples.forward(x))) + stiffness * _bend(x)

    for _ in range(_ROUNDS):
        pull, slope = unrounded(coefficients(seen - samples.forward(grey)), steps, noise)
        hessian = partial(curvature, slope.maximum(least))
        target = spread(pull) - stiffness * _bend(grey)
        grey = grey + conjugate_gradients(hessian, target, lambda x: x, _STEPS_PER_ROUND, 0)
    return grey


def _planes(frame: Registered) -> Tensor:
    """Each pixel's x and y in the fused picture, its weight, and its values."""
    height, width = size_of(frame.pixels)
    y, x = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
    own = torch.stack([x, y, x * 0 + 1]).float()
    places = torch.tensordot(torch.from_numpy(frame.matrix).float(), own, 1)
    return torch.cat([places, own[2:] if frame.weight is None else frame.weight, frame.pixels])


def _bilinear(places: Tensor, size: Size) -> tuple[Tensor, Tensor]:
    """The flat indices (4n) and weights (4, n) of the pixels around each place."""
    (left, top), (across, down) = places.long(), places.frac()
    index = top * size[1] + left + torch.tensor([0, 1, size[1], size[1] + 1])[:, None]
    taps = torch.stack([1 - down, down])[:, None] * torch.stack([1 - across, across])
    return index.flatten(), taps.flatten(0, 1)


def _bend(x: Tensor) -> Tensor:
    return _laplacian(_laplacian(x))


def _laplacian(x: Tensor) -> Tensor:
    padded = F.pad(x, (1, 1, 1, 1), "replicate")
    return (
        padded[:, 2:, 1:-1]
        + padded[:, :-2, 1:-1]
        + padded[:, 1:-1, 2:]
        + padded[:, 1:-1, :-2]
        - 4 * x
    )

"""One picture from many registered frames of an ordinary camera.

    x = argmin Σₖ |wₖ (yₖ − Sₖ x)|² + λ |∇²x|²

Every frame samples the same blurred scene, each at its own places (Sₖ). Solving for that scene on a
finer grid averages the noise away and undoes aliasing. The lens's blur is unknown; it stays in,
and the refiner removes it as it does from one frame.

Least squares would take all that JPEG rounded to zero for absent. The brightness of such frames is
solved again, with a misfit that costs nothing within JPEG's steps.
"""

from functools import partial

from torch import Tensor
from torch.nn import functional as F

from lineament.physics import Warp
from lineament.physics.conjugate import conjugate_gradients
from lineament.pixels import to_grey
from lineament.solvers.jpeg import cosines, from_blocks, to_blocks, unrounded

_SMOOTHNESS = 0.1
_STEPS = 12
_BEND = 20 / 255
"""How large the scene's ∇² is taken to be, when frames are compressed."""
_LEAST_NOISE = 2.5 / 255
_ROUNDS, _STEPS_PER_ROUND = 5, 8


def fuse_frames(
    sampling: Warp, frames: Tensor, weights: Tensor, start: Tensor, steps: Tensor | None = None
) -> Tensor:
    """The scene on the grid of `start`, a first guess that stays wherever no frame looks.

    Args:
        sampling: From that grid to the frames.
        frames: (T, C, h, w), in whole blocks.
        weights: (T, 1, h, w): how far each pixel shows what the first frame shows.
        start: (C, H, W).
        steps: (T, 64): JPEG's for each frame, if any was compressed.
    """
    weights = weights * sampling.inside(margin=0.5)
    diagonal = 0.6 * sampling.adjoint(weights) + 20 * _SMOOTHNESS
    fused = start + conjugate_gradients(
        lambda x: sampling.adjoint(weights * sampling(x)) + _SMOOTHNESS * _bend(x),
        sampling.adjoint(weights * (frames - sampling(start))) - _SMOOTHNESS * _bend(start),
        _STEPS,
        lambda x: x / diagonal,
    )
    if steps is None:
        return fused
    grey = to_grey(fused)
    return fused + _unround(sampling, to_grey(frames), weights.sqrt(), steps[:, None], grey) - grey


def _unround(sampling: Warp, seen: Tensor, root: Tensor, steps: Tensor, grey: Tensor) -> Tensor:
    """The likeliest brightness, given each frame's steps, by damped Newton steps."""

    def coefficients(frames: Tensor) -> Tensor:
        return to_blocks((frames * root)[:, 0]) @ cosines()

    def spread(values: Tensor) -> Tensor:
        return sampling.adjoint(from_blocks(values @ cosines().T, sampling.size)[:, None] * root)

    # The coarsest coefficients are seldom zero, so their rounding adds a known variance.
    misfit = coefficients(seen - sampling(grey))
    is_seen = to_blocks(root[:, 0]).any(2)
    variance = (misfit.square() - steps.square() / 12)[..., [0, 1, 8]][is_seen].mean()
    noise = max(float(variance), _LEAST_NOISE**2) ** 0.5
    stiffness = (noise / _BEND) ** 2
    # Within a step the misfit is flat, and would let a Newton step run away.
    least = noise**2 / (noise**2 + steps.square() / 12)

    def curvature(slope: Tensor, x: Tensor) -> Tensor:
        return spread(slope * coefficients(sampling(x))) + stiffness * _bend(x)

    for _ in range(_ROUNDS):
        pull, slope = unrounded(coefficients(seen - sampling(grey)), steps, noise)
        hessian = partial(curvature, slope.maximum(least))
        target = spread(pull) - stiffness * _bend(grey)
        grey = grey + conjugate_gradients(hessian, target, _STEPS_PER_ROUND)
    return grey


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

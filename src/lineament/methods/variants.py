"""Other guesses at one face, which lie as far apart as a guess lies from the truth."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from lineament.methods.refinement import Refinement
from lineament.networks.refiner import NUDGE, SIZE
from lineament.networks.store import Networks
from lineament.pixels import blur, oval, resize, to_grey, to_rgb
from lineament.problems.problem import FaceProblem
from lineament.solvers.spectrum import frequencies

_INNER = slice(96, 208), slice(72, 184)
_EDGES = torch.tensor([0.4, 0.6, 0.8, 1, 1.25, 1.5, 2])
"""Of the bands, as shares of the measured resolution."""
_ERROR = torch.tensor([0.02, 0.03, 0.08, 0.21, 0.43, 0.48, 0.6, 0.5])
_ERROR_IF_SOLVED = torch.tensor([0.4, 0.45, 0.46, 0.42, 0.44, 0.42, 0.47, 0.45])
"""The guess's error in each band on training faces, over its own contrast from 0.6 to 1.25."""
_IF_CODED = 0.3
"""A compressed photo's errors lie so far from the first of those to the second."""
_ANYWHERE, _IN_ALL = 0.2, 2.5
"""The share of the error that is spread evenly; and the whole, fitted on training faces."""
_SPREAD, _MORE_IF_SOLVED = 1.1, 0.35
"""A recogniser is a little less moved by these changes than by real errors of their size."""


def vary(
    problem: FaceProblem, refinement: Refinement, networks: Networks, rng: np.random.Generator
) -> Refinement:
    # Smooth noise changes a whole eye or lip at a time. Noise of either sign also blurs the
    # guess, and that cancels in the difference.
    coarse = torch.from_numpy(rng.standard_normal((NUDGE[0], 5, 5), np.float32))
    nudge = 0.4 * resize(coarse, NUDGE[1:])
    measured = to_rgb(problem.refiner_input[0])
    first, second = (networks.refine(measured, problem.hints, x)[0] for x in (nudge, -nudge))
    head = oval(torch.linspace(0, 1, SIZE), row=0.52, across=0.4, down=0.44, steepness=3)
    change = _bands((first - second) * head, refinement.resolution)
    face = _bands(refinement.guess, refinement.resolution)
    error = _errors(problem) * _contrast(face)[2:5].mean()
    spread = _SPREAD + _MORE_IF_SOLVED * problem.estimate.deconvolved
    gains = spread * error / _contrast(change).clamp_min(1e-4)
    other = refinement.guess + (gains[:, None, None] * change).sum(0)
    return replace(refinement, pixels=refinement.finish(other))


def expected_error(problem: FaceProblem, face: Tensor, resolution: float) -> Tensor:
    """(1, 256, 256): the root mean square by which its brightness is likely to miss the truth's.

    A guess goes wrong where it has edges at the finest scale that was measured.
    """
    power = _bands(resize(face, (SIZE, SIZE)), resolution)[2:5].square().mean(0, keepdim=True)
    local = blur(power, min(SIZE / resolution, 12))
    return _IN_ALL * _errors(problem).norm() * local.lerp(power.mean(), _ANYWHERE).sqrt()


def _errors(problem: FaceProblem) -> Tensor:
    is_coded = getattr(problem.observation.camera, "jpeg", None) is not None
    share = 1 if problem.estimate.deconvolved else _IF_CODED * is_coded
    return _ERROR.lerp(_ERROR_IF_SOLVED, share)


def _bands(face: Tensor, resolution: float) -> Tensor:
    """(8, 256, 256), which add up to its brightness. They overlap, or they would ring."""
    share = 2 * SIZE * frequencies((SIZE, SIZE)) / resolution
    below = (10 * (1 - share / _EDGES[:, None, None])).sigmoid()
    passes = below.diff(dim=0, prepend=0 * below[:1], append=torch.ones_like(below[:1]))
    bands: Tensor = torch.fft.irfft2(torch.fft.rfft2(to_grey(face)) * passes)
    return bands


def _contrast(bands: Tensor) -> Tensor:
    return bands[:, *_INNER].std((1, 2))

"""Running the refiner on one face, and judging how much of that face was measured."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from lineament.methods.method import ramp
from lineament.networks.anchor import Evidence
from lineament.networks.refiner import NUDGE, SIZE
from lineament.networks.store import Networks
from lineament.physics.convolution import squared
from lineament.pixels import blur, relight, to_grey, to_rgb
from lineament.problems.problem import FULL, FaceProblem
from lineament.solvers.periodogram import taper
from lineament.solvers.spectrum import frequencies

_SURE_GAIN = 2.5
SHARP = (100.0, 150.0)
"""Over these resolutions, what the input holds beyond the refiner's 256 pixels becomes signal."""


@dataclass(frozen=True, eq=False)
class Refinement:
    pixels: Tensor
    """(1 or 3, 256, 256)"""
    resolution: float
    guess: Tensor
    """As the refiner gave it."""
    finish: Callable[[Tensor], Tensor]
    """From a guess to pixels, with the same anchoring."""


def guess(problem: FaceProblem, networks: Networks) -> tuple[Tensor, float]:
    """The mean of the refiner's answers for a face and for its mirror image; and its resolution.

    It is as bright as the refiner's input.
    """
    measured, _ = problem.refiner_input
    (first, one), (second, other) = (
        networks.refine(to_rgb(x), problem.hints, torch.zeros(NUDGE))
        for x in (measured, measured.flip(2))
    )
    mean = (first + second.flip(2)) / 2
    return to_grey(mean) if len(measured) == 1 else mean, float(one + other) / 2


def evidence_on(problem: FaceProblem, guessed: Tensor, resolution: float) -> Evidence | None:
    """What the capture says of one of `guess`'s answers, if it can be asked."""
    if (replay := problem.estimate.replay) is None:
        return None
    _, gain = problem.refiner_input
    first, second = replay.corrections(guessed / gain)
    return Evidence((first * gain, second * gain), guessed, replay.scale(resolution))


def refine(problem: FaceProblem, networks: Networks) -> Refinement:
    refined, resolution = guess(problem, networks)
    evidence = evidence_on(problem, refined, resolution)
    gains = (
        networks.anchor(evidence.summary(problem.hints)[None])[0] if evidence else torch.empty(0)
    )

    def finish(other: Tensor) -> Tensor:
        own = evidence if other is refined else evidence_on(problem, other, resolution)
        anchored = (own.applied(gains) if own else other) / problem.refiner_input[1]
        return _without_shading(anchored, problem.shading_gain)

    return Refinement(finish(refined), _supported(problem, resolution), refined, finish)


def judge_resolution(problem: FaceProblem, networks: Networks) -> float:
    """As `refine` gives it."""
    return _supported(problem, guess(problem, networks)[1])


def _supported(problem: FaceProblem, resolution: float) -> float:
    """The refiner's figure, raised where the solver or the picture itself shows more."""
    exact_to, side = problem.estimate.exact_to, problem.estimate.square.side
    resolution = max(resolution, 2 * (exact_to or 0) * side)
    if resolution > SHARP[0] and (side > SIZE or exact_to is None):
        finest = _finest_detail(problem.measured_full)
        resolution += ramp(resolution, *SHARP) * max(finest - resolution, 0)
    return min(resolution, side)


def _without_shading(face: Tensor, gain: Tensor | None) -> Tensor:
    """Where little light came, colour is the first thing to be only noise, so it is muted."""
    if gain is None:
        return face
    face = relight(face, gain)
    grey, sure = to_grey(face), (_SURE_GAIN / gain).clamp(0, 1)
    return grey + torch.lerp(blur(face - grey, 12), face - grey, sure) * sure.sqrt()


def _finest_detail(face: Tensor) -> float:
    """The resolution at which a 1024-pixel face's spectrum falls away from its own power law."""
    size = FULL // 2, FULL // 2
    middle = to_grey(face[:, 320:832, 256:768])[0]
    power = squared(torch.fft.rfft2((middle - middle.mean()) * taper(size))).flatten()
    resolution = (2 * FULL * frequencies(size)).flatten()
    band = (resolution / 32).long()
    flattened = (band.bincount(power * resolution**3) / band.bincount())[: FULL // 32]
    alive = (flattened[4:] > flattened[2:5].mean() / 8).cumprod(0)
    return 32.0 * (4 + int(alive.sum()))

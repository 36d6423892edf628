"""Running the refiner on one face, and judging how much of that face was measured."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from lineament.faces.alignment import cut_out
from lineament.methods.evidence import from_passband, from_picture
from lineament.methods.face import FULL, MeasuredFace, ramp
from lineament.networks.anchor import Evidence
from lineament.networks.refiner import NUDGE, SIZE
from lineament.networks.store import Networks
from lineament.pixels import blur, brighten, relight, resize, to_grey, to_rgb
from lineament.solvers.periodogram import squared, taper
from lineament.solvers.spectrum import frequencies

_SURE_LIFT = 2.5
_INNER = slice(96, 208), slice(72, 184)
_SPREAD = 0.6
SHARP = (120.0, 180.0)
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


def guess(measured: Tensor, facts: Tensor, networks: Networks) -> tuple[Tensor, float]:
    """The mean of the refiner's answers for a face and for its mirror image; and its resolution."""
    (first, one), (second, other) = (
        networks.refine(to_rgb(x), facts, torch.zeros(NUDGE)) for x in (measured, measured.flip(2))
    )
    return (first + second.flip(2)) / 2, float(one + other) / 2


def refine(face: MeasuredFace, networks: Networks) -> Refinement:
    measured, gain = brighten(face.as_lit)
    refined, resolution = guess(measured, face.facts, networks)
    refined = to_grey(refined) if len(measured) == 1 else refined
    evidence = _evidence(face, refined, gain, resolution)
    gains = networks.anchor(evidence.summary(face.facts)[None])[0] if evidence else torch.empty(0)

    def finish(other: Tensor) -> Tensor:
        own = evidence if other is refined else _evidence(face, other, gain, resolution)
        return _lifted((own.applied(gains) if own else other) / gain, face.small_lift)

    return Refinement(finish(refined), _supported(face, resolution), refined, finish)


def judge_resolution(face: MeasuredFace, networks: Networks) -> float:
    """As `refine` gives it."""
    return _supported(face, guess(brighten(face.as_lit)[0], face.facts, networks)[1])


def _evidence(
    face: MeasuredFace, refined: Tensor, gain: float, resolution: float
) -> Evidence | None:
    """In the units of `refined`, which has been brightened by `gain`."""
    if not face.lensless:
        picture, square = cut_out(face.picture, face.square, 4 * max(face.square.side / SIZE, 1))
        scale = min(square.side / face.oversampling, SIZE)
        return from_picture(picture * gain, square, refined, scale)
    if face.source is None or (passband := face.source.passband) is None:
        return None
    first, second = from_passband(passband, face.square, refined / gain, resolution).corrections
    return Evidence((first * gain, second * gain), refined, resolution)


def _supported(face: MeasuredFace, resolution: float) -> float:
    resolution = max(resolution, 2 * face.exact_to * face.square.side)
    if resolution > SHARP[0] and (face.square.side > SIZE or not face.lensless):
        resolution += ramp(resolution, *SHARP) * max(_finest_detail(face.full) - resolution, 0)
    return min(resolution, face.square.side)


def vary(
    face: MeasuredFace, refinement: Refinement, networks: Networks, rng: np.random.Generator
) -> Refinement:
    """Another guess, which differs only at frequencies that were not measured."""
    # Smooth noise changes a whole eye or lip at a time. Noise of either sign also blurs the
    # guess, and that cancels in the difference.
    coarse = torch.from_numpy(rng.standard_normal((NUDGE[0], 5, 5), np.float32))
    nudge = 0.4 * resize(coarse, NUDGE[1:])
    measured = to_rgb(brighten(face.as_lit)[0])
    first, second = (networks.refine(measured, face.facts, x)[0] for x in (nudge, -nudge))
    change = to_grey(first - second)
    size = to_grey(refinement.guess - measured)[:, *_INNER].std()
    unmeasured = (2 * SIZE * frequencies((SIZE, SIZE)) / refinement.resolution - 1.1) / 0.3
    change = torch.fft.irfft2(torch.fft.rfft2(change) * unmeasured.clamp(0, 1))
    change *= _SPREAD * size / change[:, *_INNER].std().clamp_min(1e-4)
    return replace(refinement, pixels=refinement.finish(refinement.guess + change))


def _lifted(face: Tensor, lift: Tensor | None) -> Tensor:
    """Without its shading. Where little light came, colour is the first thing to be only noise."""
    if lift is None:
        return face
    face = relight(face, lift)
    grey, sure = to_grey(face), (_SURE_LIFT / lift).clamp(0, 1)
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

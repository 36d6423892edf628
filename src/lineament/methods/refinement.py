"""Running the refiner on one face, and judging how much of that face was measured."""

from dataclasses import dataclass

import torch
from torch import Tensor

from lineament.methods.face import FULL, MeasuredFace, ramp
from lineament.networks.refiner import SIZE, Refiner, describe
from lineament.pixels import blur, brighten, relight, to_grey, to_rgb
from lineament.solvers.periodogram import squared, taper
from lineament.solvers.spectrum import frequencies

_SURE_LIFT = 2.5
SHARP = (120.0, 180.0)
"""Over these resolutions, what the input holds beyond the refiner's 256 pixels becomes signal."""


@dataclass(frozen=True, eq=False)
class Refinement:
    pixels: Tensor
    """(1 or 3, 256, 256)"""
    resolution: float


def refine(face: MeasuredFace, refiner: Refiner) -> Refinement:
    measured, gain = brighten(face.as_lit)
    facts = describe(face.lensless, face.frame.side / face.oversampling)
    device = refiner.position.device
    refined, resolutions = refiner(to_rgb(measured)[None].to(device), facts[None].to(device))
    pixels, resolution = _lifted(refined[0].cpu() / gain, face.small_lift), float(resolutions[0])
    resolution = max(resolution, 2 * face.exact_to * face.frame.side)
    if face.frame.side > SIZE and resolution > SHARP[0]:
        resolution += ramp(resolution, *SHARP) * max(_finest_detail(face.full) - resolution, 0)
    return Refinement(
        to_grey(pixels) if len(measured) == 1 else pixels, min(resolution, face.frame.side)
    )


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

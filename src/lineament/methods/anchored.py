"""`anchored`: keep what the sensor measured, and synthesise only what it did not."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from lineament.faces.alignment import EYE_SPAN
from lineament.methods.fusion import enlarge, fuse
from lineament.methods.method import (
    FULL_DETAIL_IPD,
    NO_DETAIL_IPD,
    Extra,
    Request,
    RestoredFace,
    ramp,
)
from lineament.methods.refinement import SHARP, Refinement, refine
from lineament.methods.variants import vary
from lineament.networks.generator import STYLE
from lineament.networks.refiner import SIZE
from lineament.networks.store import Networks
from lineament.pixels import brighten, resize, size_of, to_grey, to_rgb
from lineament.problems.problem import FaceProblem

_EXACT = (170.0, 220.0)
"""Over these resolutions the refiner has nothing left to add, and gives way to the measurement."""
_COMPLETE = (260.0, 400.0)
"""Over these, so does the generator."""
_STYLE_CHANGE = 0.35


def anchored(problems: Sequence[FaceProblem], request: Request) -> Iterator[RestoredFace]:
    return (_restore(problem, request) for problem in problems)


def _restore(problem: FaceProblem, request: Request) -> RestoredFace:
    networks = request.networks
    refinement = refine(problem, networks)
    restored = _complete(problem, refinement, request)
    extras = {}
    if request.stages:
        extras["measured"] = Extra(problem.measured_full, "measured")
        if restored.inferred is not None:
            extras["inferred"] = Extra(restored.inferred, "inferred")
    for number in range(1, request.variants + 1):
        rng = np.random.default_rng([request.seed, number])
        other = _complete(problem, vary(problem, refinement, networks, rng), request, rng)
        extras[f"variant{number}"] = Extra(other.pixels, other.level)
    return replace(restored, extras=extras)


def _complete(
    problem: FaceProblem,
    refinement: Refinement,
    request: Request,
    rng: np.random.Generator | None = None,
) -> RestoredFace:
    resolution = refinement.resolution
    refined = refinement.pixels.lerp(problem.measured, ramp(resolution, *_EXACT))

    beyond = ramp(resolution, *SHARP) if problem.estimate.square.side > SIZE else 0
    inferred = enlarge(refined - beyond * problem.measured)
    if beyond:
        inferred += beyond * problem.measured_full

    # Texture on a face with too few pixels would make a guess look like a photograph.
    detail = request.detail * ramp(resolution * EYE_SPAN, NO_DETAIL_IPD, FULL_DETAIL_IPD)
    detail *= 1 - ramp(resolution, *_COMPLETE)
    if detail == 0:
        return RestoredFace(inferred, "inferred", resolution)
    if request.texture:
        bright, gain = brighten(inferred)
        rendering, strength, around = to_grey(request.texture(bright)) / gain, detail, 1.0
        rendering = resize(rendering, size_of(inferred))
    else:
        rendering, encoder = _synthesise(refined, request.networks, rng), request.networks.encoder
        strength, around = detail * encoder.contrast, encoder.around
    fused = fuse(inferred, refined, rendering, resolution, strength, around)
    return RestoredFace(fused, "synthesised", resolution, detail, inferred)


def _synthesise(refined: Tensor, networks: Networks, rng: np.random.Generator | None) -> Tensor:
    """(1, 1024, 1024): the brightness of the generator's rendering of a refined face."""
    change = torch.zeros(STYLE)
    if rng:
        styles = networks.styles(torch.from_numpy(rng.standard_normal((2, STYLE))))
        change = _STYLE_CHANGE * (styles[0] - styles[1])
    bright, gain = brighten(refined)
    (rendering,) = networks.draw(to_rgb(bright), change)
    return rendering if gain == 1 else rendering / gain

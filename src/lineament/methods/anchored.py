"""`anchored`: keep what the sensor measured, and synthesise only what it did not."""

from torch import Tensor

from lineament.faces.alignment import EYE_SPAN
from lineament.methods.face import RELIABLE_IPD, MeasuredFace, RestoredFace, ramp
from lineament.methods.fusion import enlarge, fuse
from lineament.methods.refinement import SHARP, refine
from lineament.networks.refiner import SIZE
from lineament.networks.store import Networks
from lineament.pixels import brighten, to_grey, to_rgb

_NO_DETAIL_IPD = 4.0
_EXACT = (170.0, 220.0)
"""Over these resolutions the refiner has nothing left to add, and gives way to the measurement."""
_COMPLETE = (260.0, 400.0)
"""Over these, so does the generator."""


def anchored(face: MeasuredFace, networks: Networks, detail: float) -> RestoredFace:
    refinement = refine(face, networks.refiner)
    resolution = refinement.resolution
    refined = refinement.pixels.lerp(face.small, ramp(resolution, *_EXACT))

    beyond = ramp(resolution, *SHARP) if face.frame.side > SIZE else 0
    inferred = enlarge(refined - beyond * face.small)
    if beyond:
        inferred += beyond * face.full

    # Too little signal must not look certain.
    detail *= ramp(resolution * EYE_SPAN, _NO_DETAIL_IPD, RELIABLE_IPD) * (
        1 - ramp(resolution, *_COMPLETE)
    )
    if detail == 0:
        return RestoredFace(inferred, "inferred", resolution)
    fused = fuse(inferred, refined, synthesise(refined, networks), resolution, detail)
    return RestoredFace(fused, "synthesised", resolution, detail, inferred)


def synthesise(refined: Tensor, networks: Networks) -> Tensor:
    """(1, 1024, 1024): the brightness of the generator's rendering of a refined face."""
    bright, gain = brighten(refined)
    features, style = networks.encoder(to_rgb(bright)[None].to(networks.device))
    rendering = networks.generator.render(features, style)[0]
    return to_grey(rendering.float()).add_(1).div_(2 * gain).cpu()

"""`template`: Algorithm 1 of Otroshi Shahreza, Veuthey and Marcel, from a coded aperture camera."""

from collections.abc import Iterator, Sequence
from typing import cast

import torch
from torch import Tensor

from lineament.cameras.lensless import LenslessCamera
from lineament.errors import ModelError
from lineament.faces.alignment import EYE_SPAN, crop
from lineament.methods.method import NO_DETAIL_IPD, Extra, Request, RestoredFace
from lineament.methods.refinement import judge_resolution
from lineament.networks.batching import alone_on
from lineament.networks.enhancer import mask_name
from lineament.networks.refiner import SIZE
from lineament.networks.store import Networks
from lineament.pixels import middle, resize, to_display, to_rgb
from lineament.problems.problem import FULL, FaceProblem
from lineament.progress import tell
from lineament.solvers.correlation import Reduced, correlate, correlation

ITERATIONS, LEARNING_RATE = 20, 1e-2
_FREE_STYLES = 0.7


def template(problems: Sequence[FaceProblem], request: Request) -> Iterator[RestoredFace]:
    for problem in problems:
        with alone_on(request.networks.device):
            face = _restore(problem, request.networks, request)
        yield face


def _restore(problem: FaceProblem, networks: Networks, request: Request) -> RestoredFace:
    seen, resolution = problem.observation, judge_resolution(problem, networks)
    camera = cast(LenslessCamera, seen.camera)  # The registry lets no other kind come here.
    reduced = Reduced.of(camera.convolution)
    square = seen.squares[0].rescaled(1 / reduced.binning)
    capture = to_rgb(reduced.bin(seen.frames[0].where(seen.valid[0] > 0, torch.nan)))

    # Steps 1 and 2: Eq. 3, and the U-Net.
    deconvolved = (part[None].to(networks.device) for part in correlate(reduced.optics, capture))
    light = networks.enhancer(*deconvolved)[0].cpu()
    scene = (to_display(light) if camera.transfer == "linear" else light).clamp(0, 1)
    enhanced, inferred = crop(scene, square, SIZE), crop(scene, square, FULL)
    stages = {
        "correlation": Extra(crop(correlation(reduced.optics, capture), square, SIZE), "measured"),
        "enhanced": Extra(enhanced, "inferred"),
    }
    if request.detail == 0 or resolution * EYE_SPAN <= NO_DETAIL_IPD:
        return RestoredFace(
            inferred, "inferred", resolution, extras=stages if request.stages else {}
        )

    # Steps 3 to 6: the template, its place in W, Eq. 5 in W+, and the face.
    target = torch.from_numpy(networks.recogniser.template_of_middle(middle(enhanced)))
    style = networks.mapping(target[None])
    start = style[:, None].repeat(1, networks.stylegan.layers, 1).to(networks.device)
    optimised = _optimise(start, target.to(networks.device), networks)
    pixels, codes = _render(optimised, networks), {}
    if request.stages:
        stages["mapped"] = Extra(_render(start, networks), "synthesised")
        codes = {"template": target, "w": style[0], "w_plus": optimised[0].cpu()}
    extras = stages if request.stages else {}
    return RestoredFace(pixels, "synthesised", resolution, 1, inferred, extras, codes)


def prepare(camera: LenslessCamera, request: Request) -> None:
    """Check and load all that the method needs, before any capture is read."""
    if request.networks.enhancer.mask != mask_name(camera.convolution):
        options = f"--boundary {camera.boundary} --transfer {camera.transfer}"
        raise ModelError(
            f"the template method has no U-Net for this mask and boundary; make one with"
            f" 'lineament train enhancer FACES --psf PSF {options} -o run' (or --camera),"
            " and add --weights run"
        )
    if request.detail:
        _ = request.networks.mapping


@torch.enable_grad()
def _optimise(start: Tensor, target: Tensor, networks: Networks) -> Tensor:
    # The finest styles set only colour, to which a recogniser is nearly blind. Adam takes whole
    # steps along the faintest gradient, and would turn faces green.
    free = round(_FREE_STYLES * start.shape[1])
    styles, fixed = start[:, :free].clone().requires_grad_(), start[:, free:]
    adam = torch.optim.Adam([styles], LEARNING_RATE)
    for step in range(ITERATIONS):
        tell("Optimising the latent code", step / ITERATIONS)
        seen = (
            networks.stylegan.synthesise_middle(torch.cat([styles, fixed], 1))[0].float() / 2 + 0.5
        )
        adam.zero_grad()
        (networks.recogniser.differentiable(seen) - target).abs().sum().backward()
        adam.step()
    return torch.cat([styles.detach(), fixed], 1)


def _render(styles: Tensor, networks: Networks) -> Tensor:
    return resize(networks.stylegan.synthesise(styles)[0].float().cpu() / 2 + 0.5, (FULL, FULL))

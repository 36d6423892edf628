"""`uhsr`: Bilgazyev, Efraty, Shah and Kakadiaris, sparse super-resolution of faces."""

from collections.abc import Iterator, Sequence

from lineament.faces.alignment import crop, cut_out
from lineament.methods.method import Request, RestoredFace
from lineament.methods.refinement import judge_resolution
from lineament.networks.store import Networks
from lineament.pixels import resize, size_of, to_grey
from lineament.problems.problem import FULL, FaceProblem
from lineament.sparse.dictionary import ENLARGEMENT, enlarge


def uhsr(problems: Sequence[FaceProblem], request: Request) -> Iterator[RestoredFace]:
    return (_restore(problem, request.networks) for problem in problems)


def _restore(problem: FaceProblem, networks: Networks) -> RestoredFace:
    """X = Ψ⁻¹(Ψ L⁻¹ Y + Θ), Eq. 4, on the camera's own pixel grid; the face is aligned after."""
    estimate, resolution = problem.estimate, judge_resolution(problem, networks)
    if estimate.square.side >= FULL:  # Nothing is enlarged, so no band is missing.
        return RestoredFace(problem.measured_full, "measured", resolution)
    small, square = cut_out(estimate.picture, estimate.square, margin=4)
    if (oversampling := round(square.side / estimate.pixels_across)) > 1:
        height, width = (length // oversampling for length in size_of(small))
        small = resize(small[:, : height * oversampling, : width * oversampling], (height, width))
        square = square.rescaled(1 / oversampling)
    enlarged = enlarge(small)
    # Ψ is linear and gives the enlargement back, so only Θ needs transforming. Colour has no
    # high frequencies worth predicting: all channels get the detail of their brightness.
    sharpened = enlarged + networks.dictionary.predict(to_grey(enlarged))
    return RestoredFace(crop(sharpened, square.rescaled(ENLARGEMENT), FULL), "inferred", resolution)

"""`linear`: the measurement alone, aligned and enlarged."""

from collections.abc import Iterator, Sequence

from lineament.methods.method import Request, RestoredFace
from lineament.methods.refinement import judge_resolution
from lineament.problems.problem import FaceProblem


def linear(problems: Sequence[FaceProblem], request: Request) -> Iterator[RestoredFace]:
    """The refiner only judges the resolution here; it touches no pixel."""
    for problem in problems:
        resolution = judge_resolution(problem, request.networks)
        yield RestoredFace(problem.measured_full, "measured", resolution)

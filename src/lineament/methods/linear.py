"""`linear`: the measurement alone, aligned and enlarged."""

from lineament.methods.face import MeasuredFace, Request, RestoredFace
from lineament.methods.refinement import judge_resolution
from lineament.networks.store import Networks


def linear(face: MeasuredFace, networks: Networks, request: Request) -> RestoredFace:
    """The refiner only judges the resolution here; it touches no pixel."""
    return RestoredFace(face.full, "measured", judge_resolution(face, networks))

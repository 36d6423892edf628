"""`linear`: the measurement alone, aligned and enlarged."""

from lineament.methods.face import MeasuredFace, RestoredFace
from lineament.methods.refinement import refine
from lineament.networks.store import Networks


def linear(face: MeasuredFace, networks: Networks, detail: float) -> RestoredFace:
    """The refiner only judges the resolution here; it touches no pixel."""
    return RestoredFace(face.full, "measured", refine(face, networks.refiner).resolution)

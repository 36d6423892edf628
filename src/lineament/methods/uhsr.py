"""`uhsr`: Bilgazyev, Efraty, Shah and Kakadiaris, sparse super-resolution of faces."""

from lineament.faces.alignment import crop, cut_out
from lineament.methods.face import FULL, MeasuredFace, Request, RestoredFace
from lineament.methods.refinement import judge_resolution
from lineament.networks.store import Networks
from lineament.pixels import resize, size_of, to_grey
from lineament.sparse.dictionary import ENLARGEMENT, enlarge


def uhsr(face: MeasuredFace, networks: Networks, request: Request) -> RestoredFace:
    """X = Ψ⁻¹(Ψ L⁻¹ Y + Θ), Eq. 4, on the camera's own pixel grid; the face is aligned after."""
    resolution = judge_resolution(face, networks)
    if face.square.side >= FULL:  # Nothing is enlarged, so no band is missing.
        return RestoredFace(face.full, "measured", resolution)
    small, square = cut_out(face.picture, face.square, margin=4)
    if face.oversampling > 1:
        height, width = (length // face.oversampling for length in size_of(small))
        small = resize(
            small[:, : height * face.oversampling, : width * face.oversampling], (height, width)
        )
        square = square.rescaled(1 / face.oversampling)
    enlarged = enlarge(small)
    # Ψ is linear and gives the enlargement back, so only Θ needs transforming. Colour has no
    # high frequencies worth predicting: all channels get the detail of their brightness.
    sharpened = enlarged + networks.dictionary.predict(to_grey(enlarged))
    return RestoredFace(crop(sharpened, square.rescaled(ENLARGEMENT), FULL), "inferred", resolution)

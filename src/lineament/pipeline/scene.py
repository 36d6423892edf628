"""The whole field of an input, enlarged, with its faces put back."""

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lineament.errors import InputError
from lineament.faces.alignment import Square
from lineament.faces.placing import project
from lineament.files.pictures import MAX_PIXELS
from lineament.pixels import Size, from_array, relight, resize, size_of, to_bytes, to_grey
from lineament.problems.solved import SolvedFrame

_USUAL_SCALE, _USUAL_SIDE = 4, 4096


def choose_scale(size: Size, asked: int | None, usual_side: int = _USUAL_SIDE) -> int:
    scale = int(asked or min(max(usual_side // max(size), 1), _USUAL_SCALE))
    if size[0] * size[1] * scale**2 > MAX_PIXELS:
        limit = f"the limit of {MAX_PIXELS // 10**6} megapixels"
        raise InputError(f"at scale {scale} the scene would pass {limit}")
    return scale


class Scene:
    """Held in 8 bits, so that a large one stays small; faces are blended in floating point."""

    def __init__(self, frame: SolvedFrame, alpha: Tensor | None, scale: int | None) -> None:
        height, width = frame.input_size
        self.scale = choose_scale(frame.input_size, scale)
        self._factor = self.scale * frame.binning
        self._size = height * self.scale, width * self.scale
        self._levels = self._enlarge(frame.scene)
        self._alpha = None if alpha is None else self._enlarge(resize(alpha, size_of(frame.scene)))

    def put(self, face: Tensor, square: Square, gain: float = 1) -> None:
        put_face(self._levels, face, square.rescaled(self._factor), gain)

    def array(self) -> NDArray[np.uint8]:
        colour = as_rgb(self._levels)
        return colour if self._alpha is None else np.dstack([colour, self._alpha])

    def _enlarge(self, picture: Tensor) -> NDArray[np.uint8]:
        factor = self._factor
        levels = cv2.resize(
            to_bytes(picture), None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC
        )
        # Binning drops the rows and columns that fill no whole bin.
        below, right = np.subtract(self._size, levels.shape[:2]).tolist()
        levels = cv2.copyMakeBorder(levels, 0, below, 0, right, cv2.BORDER_REPLICATE)
        return np.atleast_3d(levels).astype(np.uint8, copy=False)


def put_face(levels: NDArray[np.uint8], face: Tensor, square: Square, gain: float = 1) -> None:
    """Blend a face into an (H, W, C) picture, in place, without the gain that exposed it."""
    patch = project(face, square, (levels.shape[0], levels.shape[1]))
    under, weight = from_array(levels[patch.window]), patch.weight
    pixels = to_grey(patch.pixels) if len(under) == 1 else patch.pixels
    if gain != 1:  # What the gain burnt out, such as a window behind the head, stays as it was.
        pixels = relight(pixels, 1 / gain)
        weight = weight * (10 * (1 - relight(under, gain).amax(0))).clamp(0, 1)
    levels[patch.window] = to_bytes(torch.lerp(under, pixels, weight))


def as_rgb(levels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return levels if levels.shape[2] == 3 else np.dstack([levels] * 3)

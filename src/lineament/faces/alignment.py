"""FFHQ framing: where a face's square lies in a picture, and warps between the two.

Coordinates are (x, y) in pixels, with the centre of the first pixel at (0, 0).
"""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lineament.pixels import Size, Window, resize, size_of, warp

type Points = NDArray[np.float64]
"""(5, 2): the eyes, the nose and the corners of the mouth, the picture's left first."""

_MEAN_POINTS = [(377.8, 482.4), (645.2, 482.4), (511.5, 633.3), (397.7, 752.8), (625.3, 752.8)]
TEMPLATE = (np.array(_MEAN_POINTS) @ (1, 1j) - (511.5 + 511.5j)) / 1024
"""The training faces' mean points as x + iy, from the centre of an FFHQ square whose side is 1."""

EYE_SPAN = float(abs(TEMPLATE[1] - TEMPLATE[0]))
_MOUTH_DROP = float((TEMPLATE[3] - TEMPLATE[0]).imag)


@dataclass(frozen=True)
class Square:
    """A face's FFHQ square. Both fields are x + iy, so that multiplying turns and scales."""

    centre: complex
    across: complex
    """From the square's left edge to its right edge."""

    @classmethod
    def whole(cls, size: Size) -> Self:
        height, width = size
        return cls(complex(width - 1, height - 1) / 2, complex(max(size)))

    @classmethod
    def around(cls, points: Points) -> Self:
        """FFHQ's rule, which leaves out the nose and so holds when the head turns."""
        left, right, _, *corners = points @ (1, 1j)
        eyes, span = (left + right) / 2, right - left
        drop = sum(corners) / 2 - eyes
        side = max(abs(span) / EYE_SPAN, 0.97 * abs(drop) / _MOUTH_DROP, 1e-3) * 0.975
        centre = eyes - drop * TEMPLATE[0].imag / _MOUTH_DROP
        return cls(complex(centre), cmath.rect(side, cmath.phase(span - 1j * drop)))

    @classmethod
    def from_handles(cls, handles: NDArray[np.float64]) -> Self:
        left, right = handles @ (1, 1j)
        return cls(complex(left + right) / 2, complex(right - left) * 2)

    @classmethod
    def from_corners(cls, corners: Sequence[Sequence[float]]) -> Self:
        places = np.array(corners) @ (1, 1j)
        return cls(complex(places.mean()), complex(places[1] - places[0]))

    def corners(self) -> NDArray[np.float64]:
        """(4, 2), clockwise from the face's top left."""
        return transform(np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2, self.matrix(1))

    def handles(self) -> NDArray[np.float64]:
        """(2, 2): the points halfway from the centre to the left and to the right edge."""
        return transform(np.array([[-0.25, 0], [0.25, 0]]), self.matrix(1))

    @property
    def side(self) -> float:
        return abs(self.across)

    def points(self) -> Points:
        """Where the average face has its five points in this square."""
        places = self.centre + self.across * TEMPLATE
        return np.stack([places.real, places.imag], axis=1)

    def moved(self, shift: complex = 0, scale: float = 1, turn: float = 0) -> "Square":
        """Shifted by a fraction of its side, scaled, and turned by radians."""
        return Square(self.centre + self.across * shift, self.across * cmath.rect(scale, turn))

    def rescaled(self, factor: float, origin: complex = 0) -> "Square":
        """The same square, after the picture was cut at `origin` and enlarged by `factor`."""
        half = 0.5 + 0.5j
        return Square((self.centre - origin + half) * factor - half, self.across * factor)

    def matrix(self, size: int) -> NDArray[np.float64]:
        """(2, 3): from the pixels of a crop of this size to the picture's."""
        step = self.across / size
        start = self.centre - step * (1 + 1j) * (size - 1) / 2
        return np.array([[step.real, -step.imag, start.real], [step.imag, step.real, start.imag]])

    def window(self, size: Size, margin: float = 0) -> Window:
        """The rows and columns of a picture that the square touches; never none."""
        reach = (abs(self.across.real) + abs(self.across.imag)) / 2 + margin

        def span(middle: float, length: int) -> slice:
            start = min(max(math.floor(middle - reach), 0), length - 1)
            return slice(start, min(max(math.ceil(middle + reach) + 1, start + 1), length))

        return span(self.centre.imag, size[0]), span(self.centre.real, size[1])


def points_from(*features: NDArray[np.float64]) -> Points:
    """Five points from the eyes, in either order, and the middle of the mouth."""
    left, right, mouth = np.array(features) @ (1, 1j)
    if ((mouth - left) / (right - left)).imag < 0:
        left, right = right, left
    eyes, half = (left + right) / 2, (right - left) * TEMPLATE[4].real / EYE_SPAN
    nose = eyes + (mouth - eyes) * (TEMPLATE[2] - TEMPLATE[0]).imag / _MOUTH_DROP
    places = np.array([left, right, nose, mouth - half, mouth + half])
    return np.stack([places.real, places.imag], axis=1)


def mirror_points(points: Points, width: int) -> Points:
    """The points in the mirror image of a picture this wide."""
    return points[[1, 0, 2, 4, 3]] * np.array([-1, 1]) + np.array([width - 1, 0])


def transform(points: Points, matrix: NDArray[np.float64]) -> Points:
    return points @ matrix[:, :2].T + matrix[:, 2]


def inverse(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.linalg.inv(np.vstack([matrix, (0, 0, 1)]))[:2].astype(np.float64)


def between(source: Square, target: Square) -> NDArray[np.float64]:
    """(2, 3): from the pixels of a picture with a square at `source` to one with it at `target`."""
    return target.matrix(1) @ np.vstack([inverse(source.matrix(1)), (0, 0, 1)])


def cut_out(
    picture: Tensor, square: Square, margin: float, block: int = 1
) -> tuple[Tensor, Square]:
    """The part of a picture around a square, in whole blocks; and the square within that part."""
    rows, columns = (
        slice(span.start - span.start % block, span.stop + -span.stop % block)
        for span in square.window(size_of(picture), margin)
    )
    return picture[:, rows, columns], square.rescaled(1, complex(columns.start, rows.start))


def upright_window(picture: Tensor, square: Square) -> Tensor:
    """The square's worth of whole pixels, moved to lie within the picture."""
    side = max(min(round(square.side), *size_of(picture)), 1)
    top, left = (
        min(max(round(middle - (side - 1) / 2), 0), length - side)
        for middle, length in zip(
            (square.centre.imag, square.centre.real), size_of(picture), strict=True
        )
    )
    return picture[:, top : top + side, left : left + side]


def coverage(square: Square, picture: Size, size: int) -> Tensor | None:
    """(1, size, size): how far each pixel of a crop lies in the picture; None if all of them do.

    It falls to 0 over the first picture pixel, or crop pixel, beyond the edge.
    """
    far = np.array(picture[::-1]) - 0.5
    if ((square.corners() > -0.51) & (square.corners() < far + 0.01)).all():
        return None
    axis, beyond = torch.arange(size), torch.zeros(())
    for (across, down, start), end in zip(square.matrix(size), far, strict=True):
        place = across * axis + (down * axis[:, None] + start)
        beyond = beyond.maximum(-0.5 - place).maximum(place - end)
    return (1 - beyond / max(square.side / size, 1)).clamp_min(0)[None]


def crop(picture: Tensor, square: Square, size: int) -> Tensor:
    """The square, upright, at `size` pixels; it costs what it covers."""
    shrink = square.side / size
    picture, square = cut_out(picture, square, margin=4 * max(shrink, 1))
    matrix = square.matrix(size)
    if shrink > 1.2:  # Warping alone would alias.
        height, width = size_of(picture)
        small = max(round(height / shrink), 1), max(round(width / shrink), 1)
        picture = resize(picture, small)
        matrix[:, 2] += 0.5
        matrix *= [[small[1] / width], [small[0] / height]]
        matrix[:, 2] -= 0.5
    return warp(picture, matrix, (size, size))

"""Which finder a picture gets, and which of its candidates are faces."""

import contextlib
import math
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from lineament.errors import InputError, ModelError
from lineament.faces.alignment import Points, Square, points_from, transform
from lineament.faces.landmarks import Detection, distinct, look, place, same_face, search, tiles
from lineament.networks.landmarks import SIDES
from lineament.networks.store import Networks
from lineament.networks.yunet import YuNet
from lineament.options import Box, Features, Finder
from lineament.pixels import brighten, resize, size_of

MAX_FACES = 1000
_SMALL_PICTURE = 320
_SMALLEST_SIDE = 14
PLAUSIBLE = 0.02
"""The score that a face must reach where the user points at one."""
_YUNET_SURE = 0.72
_FILLING = 0.9
"""A face's square that takes this much of the longer side leaves no room for others."""
_PLAIN_FACE, _PLAIN_IF_WIDENED, _CLEARER = 8.5, 6.5, 2.0
"""In log odds. Widening costs a training face at least 0.25 of its score, and most of them 6."""
_HALVED_SHAPES, _TALLEST_RECORDING = (0.45, 0.92), 2160
"""Width over height, of a recording at half the width."""
_BOX_TO_SIDE = 1.45
_IN_SHADOW = 0.1


@dataclass(frozen=True)
class Search:
    """Where faces can be in a picture.

    Attributes:
        smallest: The least side of a face's square, as a share of the picture's longer side.
        detector: It looks like the photographs that YuNet knows.
        any_way_up: It may be upside down or on its side.
        alike: They are at about one distance, so one that is far smaller is in doubt.
    """

    smallest: float = 1 / 40
    detector: bool = True
    any_way_up: bool = True
    alike: bool = False


@dataclass(frozen=True)
class Found:
    faces: list[Detection]
    """The largest first."""
    finder: Finder | None = None
    no_detector: str | None = None
    """Why YuNet was not used, if it was wanted."""


class FaceFinder:
    def __init__(self, networks: Networks, finder: Finder = "auto") -> None:
        self._networks, self._finder = networks, finder

    def find(self, picture: Tensor, where: Search) -> Found:
        """Every face. If YuNet was not asked for by name and cannot be had, it goes without."""
        picture = brighten(picture)[0]
        found = self._upright(picture, where)
        if where.any_way_up and not found.faces:
            found = replace(found, faces=self._search_turned(picture))
        if not found.faces and where.detector and self._finder == "auto" and _is_small(picture):
            with contextlib.suppress(ModelError):  # It knows masks and profiles better.
                faces = self._detect(self._networks.detector, picture)
                found = Found(faces, "yunet") if faces else found
        return replace(found, faces=sorted(found.faces, key=lambda face: -face.square.side))

    def is_half_width(self, picture: Tensor) -> bool:
        """Whether its faces are far plainer at twice the width."""
        height, width = size_of(picture)
        if (
            not _HALVED_SHAPES[0] < width / height < _HALVED_SHAPES[1]
            or height > _TALLEST_RECORDING
        ):
            return False
        if (narrow := _best_odds(self.survey(picture))) > _PLAIN_FACE:
            return False
        wide = _best_odds(self.survey(resize(picture, (height, 2 * width))))
        return wide > max(_PLAIN_IF_WIDENED, narrow + _CLEARER)

    def survey(self, picture: Tensor) -> list[Detection]:
        """The built-in search alone, whatever the picture."""
        return self._search(brighten(picture)[0], max(size_of(picture)) * Search.smallest)

    def follow(self, picture: Tensor, square: Square) -> Detection:
        """The face near where one was a moment ago; its score says whether it is still there."""
        return place(self._networks.landmarks, brighten(picture)[0], square)

    def whole(self, picture: Tensor) -> list[Detection]:
        """The face of a picture that is already FFHQ-framed, unless there plainly is none."""
        face = self.glance(picture)
        if face.score < _IN_SHADOW:  # A window behind it keeps `brighten` from helping.
            face = max(face, self.glance(picture.clamp_min(0).sqrt()), key=lambda one: one.score)
        face = replace(face, square=Square.whole(size_of(picture)))
        return [face] if face.score > PLAUSIBLE else []

    def glance(self, picture: Tensor) -> Detection:
        """One look for a face that fills the picture."""
        return look(self._networks.landmarks, brighten(picture)[0], Square.whole(size_of(picture)))

    def within(self, picture: Tensor, box: Box, insist: bool = False) -> list[Detection]:
        """The face in a box, which may be tight around it or hold the whole head.

        Where the user insists and none is seen, the box is taken to reach from brow to chin.
        """
        x, y, width, height = box
        rows, columns = size_of(picture)
        if x >= columns or y >= rows or x + width <= 0 or y + height <= 0:
            raise InputError("the box lies outside the picture")
        picture = brighten(picture)[0]
        start = Square(complex(x + width / 2 - 0.5, y + height / 2 - 0.5), max(width, height))
        tries = [
            place(self._networks.landmarks, picture, start.moved(shift, scale * _BOX_TO_SIDE))
            for scale in (1, 0.7, 0.45)
            for shift in (-0.1j, 0.05j)
        ]
        inside = [
            face
            for face in tries
            if face.score > PLAUSIBLE
            and (
                np.abs(face.points.mean(0) - (x + width / 2, y + height / 2))
                < (width / 2, height / 2)
            ).all()
        ]
        if insist and not inside:
            square = start.moved(-0.1j, _BOX_TO_SIDE)
            return [self._stated(picture, square, square.points())]
        return distinct(inside)[:1]

    def at(self, picture: Tensor, features: Features) -> Detection:
        """The face whose eyes and mouth the user gave, exactly there."""
        left, right, mouth = places = np.reshape(features, (3, 2))
        if (places < -0.5).all(0).any() or (places > size_of(picture)[::-1]).all(0).any():
            raise InputError("the eyes and mouth lie outside the picture")
        points = points_from(left, right, mouth)
        return self._stated(brighten(picture)[0], Square.around(points), points)

    def _stated(self, picture: Tensor, square: Square, points: Points) -> Detection:
        return Detection(square, points, look(self._networks.landmarks, picture, square).score)

    def _upright(self, picture: Tensor, where: Search) -> Found:
        longest, is_suited = max(size_of(picture)), where.detector and not _is_small(picture)
        if self._finder == "builtin" or (self._finder == "auto" and not is_suited):
            faces = self._search(picture, longest * where.smallest)
            if where.alike and faces:
                faces = self._surer_below(faces, max(face.square.side for face in faces) / 3)
            return Found(faces, "builtin")
        faces = self._search(picture, longest / 10)
        if self._finder == "auto" and any(f.square.side > _FILLING * longest for f in faces):
            return Found(faces, "builtin")
        try:
            detector = self._networks.detector
        except ModelError as error:
            if self._finder == "yunet":
                raise
            faces = self._search_deeply(picture, longest * where.smallest)
            return Found(faces, "builtin", str(error))
        return Found(distinct(faces + self._detect(detector, picture)), "yunet")

    def _search(self, picture: Tensor, smallest: float) -> list[Detection]:
        network = self._networks.landmarks
        rough = _within_limit(
            search(network, picture, min(max(smallest, _SMALLEST_SIDE), min(size_of(picture))))
        )
        placed = [place(network, picture, candidate.square) for candidate in rough]
        half = max(size_of(picture)) / 2
        return distinct(
            [
                f
                for f in placed
                if f.score > (network.filling if f.square.side > half else network.found)
            ]
        )

    def _search_deeply(self, picture: Tensor, usual: float) -> list[Detection]:
        """Down to the faces that the network sees in the picture's own pixels."""
        return self._surer_below(self._search(picture, min(usual, SIDES[0])), usual)

    def _surer_below(self, faces: list[Detection], usual: float) -> list[Detection]:
        """Below the usual size there are more places to try, so each must be as much surer."""
        doubt = 1 - self._networks.landmarks.found
        return [f for f in faces if 1 - f.score < doubt * (f.square.side / usual) ** 2]

    def _search_turned(self, picture: Tensor) -> list[Detection]:
        height, width = size_of(picture)
        back = {
            2: [[-1, 0, width - 1], [0, -1, height - 1]],
            1: [[0, -1, width - 1], [1, 0, 0]],
            3: [[0, 1, 0], [-1, 0, height - 1]],
        }
        for turns, rows in back.items():
            matrix = np.array(rows, float)
            faces = [
                Detection(
                    Square.from_handles(transform(face.square.handles(), matrix)),
                    transform(face.points, matrix),
                    face.score,
                )
                for face in self._search(picture.rot90(turns, (1, 2)), max(height, width) / 6)
            ]
            if faces:
                return faces
        return []

    def _detect(self, detector: YuNet, picture: Tensor) -> list[Detection]:
        """YuNet's faces, placed by the landmark network wherever that agrees."""
        longest = max(size_of(picture))
        scale = 2.0 if longest <= 800 else 1.0
        rough: list[Detection] = []
        while scale >= 1 or scale * longest > 250:
            for tile in tiles(picture, scale):
                for score, points in detector.detect(tile.pixels):
                    points = transform(points, tile.to_picture)
                    rough.append(Detection(Square.around(points), points, score))
            scale /= 3
        faces, network = [], self._networks.landmarks
        for candidate in _within_limit(distinct(rough)):
            face = place(network, picture, candidate.square)
            sure = candidate.score > _YUNET_SURE
            if same_face(face, candidate) and face.score > (0.2 if sure else network.filling):
                faces.append(face)
            elif sure:
                faces.append(candidate)
        return faces


def _is_small(picture: Tensor) -> bool:
    return max(size_of(picture)) <= _SMALL_PICTURE


def _best_odds(faces: list[Detection]) -> float:
    score = max((face.score for face in faces), default=0.5)
    return math.log(score / max(1 - score, 1e-9))


def _within_limit(candidates: list[Detection]) -> list[Detection]:
    if len(candidates) > MAX_FACES:
        raise InputError(f"the picture holds more than the limit of {MAX_FACES} faces; crop it")
    return candidates

"""Which finder a picture gets, and which of its candidates are faces."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from torch import Tensor

from lineament.errors import InputError
from lineament.faces.alignment import Square, transform
from lineament.faces.landmarks import Detection, distinct, look, place, same_face, search, tiles
from lineament.faces.yunet import YuNet
from lineament.networks.store import Networks
from lineament.options import Box, Finder
from lineament.pixels import brighten, size_of

MAX_FACES = 1000
_SMALL_PICTURE = 320
_SMALLEST_SIDE = 14
_FOUND, _FOUND_FILLING, _PLAUSIBLE = 0.989, 0.9, 0.02
"""The scores that a face must reach. A search tries thousands of places, but only a few where a
face would fill the picture; and a user points at one."""
_YUNET_SURE = 0.85
_BOX_TO_SIDE = 1.45


class FaceFinder:
    def __init__(self, networks: Networks, finder: Finder = "auto") -> None:
        self._networks, self._finder = networks, finder

    @cached_property
    def _yunet(self) -> YuNet:
        return YuNet(self._networks.detector_file)

    def find(self, picture: Tensor, lensless: bool = False) -> tuple[list[Detection], Finder]:
        """Every face, the largest first, and the finder that was used.

        That choice depends on the picture alone, never on what happens to be downloaded.
        """
        picture, size = brighten(picture)[0], size_of(picture)
        finder = self._finder
        if finder == "builtin" or (finder == "auto" and (lensless or max(size) <= _SMALL_PICTURE)):
            faces, finder = self._search(picture, max(size) / (10 if lensless else 40)), "builtin"
            if lensless and not faces:
                faces = self._search_turned(picture)
        else:
            faces = self._search(picture, max(size) / 10)
            fills_picture = any(face.square.side > max(size) / 2 for face in faces)
            finder = "builtin" if finder == "auto" and fills_picture else "yunet"
            if finder == "yunet":
                faces = distinct(faces + self._detect(picture))
        return sorted(faces, key=lambda face: -face.square.side), finder

    def survey(self, picture: Tensor) -> list[Detection]:
        """The built-in search alone, whatever the picture."""
        return self._search(brighten(picture)[0], max(size_of(picture)) / 40)

    def follow(self, picture: Tensor, square: Square) -> Detection:
        """The face near where one was a moment ago; its score says whether it is still there."""
        return place(self._networks.landmarks, brighten(picture)[0], square)

    def whole(self, picture: Tensor) -> list[Detection]:
        """The face of a picture that is already FFHQ-framed, unless there plainly is none."""
        face = replace(self.glance(picture), square=Square.whole(size_of(picture)))
        return [face] if face.score > _PLAUSIBLE else []

    def glance(self, picture: Tensor) -> Detection:
        """One look for a face that fills the picture."""
        return look(self._networks.landmarks, brighten(picture)[0], Square.whole(size_of(picture)))

    def within(self, picture: Tensor, box: Box) -> list[Detection]:
        """The face in a box, which may be tight around it or hold the whole head."""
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
            if face.score > _PLAUSIBLE
            and (
                np.abs(face.points.mean(0) - (x + width / 2, y + height / 2))
                < (width / 2, height / 2)
            ).all()
        ]
        return distinct(inside)[:1]

    def _search(self, picture: Tensor, smallest: float) -> list[Detection]:
        network = self._networks.landmarks
        rough = _within_limit(
            search(network, picture, min(max(smallest, _SMALLEST_SIDE), min(size_of(picture))))
        )
        placed = [place(network, picture, candidate.square) for candidate in rough]
        filling = max(size_of(picture)) / 2
        return distinct(
            [f for f in placed if f.score > (_FOUND_FILLING if f.square.side > filling else _FOUND)]
        )

    def _search_turned(self, picture: Tensor) -> list[Detection]:
        """A bare sensor sees the world upside down, and may be mounted on its side."""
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

    def _detect(self, picture: Tensor) -> list[Detection]:
        """YuNet's faces, placed by the landmark network wherever that agrees."""
        longest = max(size_of(picture))
        scale = 2.0 if longest <= 800 else 1.0
        rough: list[Detection] = []
        while scale >= 1 or scale * longest > 250:
            for tile in tiles(picture, scale):
                for score, points in self._yunet.detect(tile.pixels):
                    points = transform(points, tile.to_picture)
                    rough.append(Detection(Square.around(points), points, score))
            scale /= 3
        faces = []
        for candidate in _within_limit(distinct(rough)):
            face = place(self._networks.landmarks, picture, candidate.square)
            sure = candidate.score > _YUNET_SURE
            if same_face(face, candidate) and face.score > (0.2 if sure else _FOUND_FILLING):
                faces.append(face)
            elif sure:
                faces.append(candidate)
        return faces


def _within_limit(candidates: list[Detection]) -> list[Detection]:
    if len(candidates) > MAX_FACES:
        raise InputError(f"the picture holds more than the limit of {MAX_FACES} faces; crop it")
    return candidates

"""A scene that the user's own solver has made."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from lineament.errors import InputError
from lineament.faces.finder import Search
from lineament.files.captures import read_capture
from lineament.files.pictures import Source, read_picture
from lineament.pixels import to_display
from lineament.problems.capture import SEARCH, exposure
from lineament.problems.observation import Observation
from lineament.problems.photograph import Photograph
from lineament.problems.solved import Estimate, View


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """Give it to `restore` in place of a picture, and the refiner takes it for a solver's work.

    Attributes:
        scene: A path, NumPy array, Pillow image or tensor.
        linear: It holds light, at any scale, and is exposed automatically. Otherwise it is sRGB.
    """

    scene: Source
    linear: bool = False

    def solved(self) -> Photograph:
        if not self.linear:
            return _Solved.of(read_picture(self.scene).pixels)
        light = read_capture(self.scene)
        if not light.isfinite().all():
            raise InputError("the reconstruction holds values that are not numbers")
        return _Solved.of(to_display((light * exposure(light)).clamp_min(0)))


class _Solved(Photograph):
    @property
    def search(self) -> Search:
        return SEARCH

    def estimate(self, views: Sequence[View[Self]], observation: Observation) -> Estimate:
        """Its pixels are no camera's, so there is nothing to send a guess through."""
        return replace(super().estimate(views, observation), deconvolved=1, replay=None, exact_to=0)

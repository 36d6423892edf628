"""Sending a guess through the camera again, to see what of the capture it leaves unexplained."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from lineament.faces.alignment import Square, crop, cut_out
from lineament.faces.placing import pasted
from lineament.networks.refiner import SIZE
from lineament.pixels import to_display, to_grey, to_linear
from lineament.solvers.jpeg import BLOCK, unexplained
from lineament.solvers.passband import Passband

_CAUTIONS = 4, 40
"""How many times fainter than the scene the guess's error is taken to be."""
_DARKEST = 0.2
"""Below this the sRGB curve is too steep for a correction in light to be taken at its word."""


class Replay(Protocol):
    def corrections(self, guess: Tensor) -> tuple[Tensor, Tensor]:
        """Two changes that the capture suggests for an aligned guess, each of its shape."""

    def scale(self, resolution: float) -> float:
        """The pixels across the face that they speak of, given the resolution of its estimate."""


@dataclass(frozen=True, eq=False)
class PixelReplay:
    """The residual on the camera's own pixels, where aliasing is as the camera saw it."""

    picture: Tensor
    square: Square
    pixels_across: float
    jpeg: int | None = None
    """The quality, if blocks start at the picture's corner."""

    def corrections(self, guess: Tensor) -> tuple[Tensor, Tensor]:
        """What JPEG's rounding explains is left out of the first.

        The second is the replayed guess itself, which can stand for another blur.
        """
        picture, square, jpeg = self.picture, self.square, self.jpeg
        if square.side > SIZE:
            picture, square, jpeg = crop(picture, square, SIZE), Square.whole((SIZE, SIZE)), None
        picture, square = cut_out(picture, square, margin=3, block=BLOCK)
        replayed = pasted(guess, square, picture)
        misfit = picture - replayed
        if jpeg:
            misfit += unexplained(picture, replayed, jpeg) - to_grey(misfit)
        residual, seen = (crop(x, square, SIZE) for x in (misfit, replayed))
        return residual, 0.1 * (seen - seen.mean((1, 2), keepdim=True))

    def scale(self, resolution: float) -> float:
        return min(self.pixels_across, SIZE)


@dataclass(frozen=True, eq=False)
class SpectralReplay:
    """A PSF passes some frequencies far better than others, and the refiner cannot know which."""

    passband: Passband
    square: Square

    def corrections(self, guess: Tensor) -> tuple[Tensor, Tensor]:
        light, slope = guess, torch.ones(())
        if self.passband.is_linear:
            light, lit = to_linear(guess), guess.clamp(_DARKEST, 1)
            slope = (to_display(to_linear(lit) + 0.02) - lit) / 0.02
        scene = pasted(light, self.square, self.passband.light)
        first, second = self.passband.corrections(scene, _CAUTIONS)
        return crop(first, self.square, SIZE) * slope, crop(second, self.square, SIZE) * slope

    def scale(self, resolution: float) -> float:
        return resolution

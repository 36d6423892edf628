"""Sending a guess through the camera again, to see what of the capture it leaves unexplained."""

import math

import cv2
import torch
from torch import Tensor

from lineament.faces.alignment import Square, crop, cut_out, inverse
from lineament.networks.anchor import Evidence
from lineament.networks.refiner import SIZE
from lineament.pixels import resize, size_of, to_display, to_grey, to_linear, warp
from lineament.solvers.jpeg import BLOCK, find_quality, unexplained
from lineament.solvers.passband import Passband

_CAUTIONS = 4, 40
"""How many times fainter than the scene the guess's error is taken to be."""
_DARKEST = 0.2
"""Below this the sRGB curve is too steep for a correction in light to be taken at its word."""


def from_picture(picture: Tensor, square: Square, guess: Tensor, scale: float) -> Evidence:
    """The residual on the camera's own pixels, where aliasing is as the camera saw it.

    What JPEG's rounding explains is left out of it. The second correction is the replayed guess
    itself, which can stand for another blur.
    """
    if square.side > SIZE:
        picture, square = crop(picture, square, SIZE), Square.whole((SIZE, SIZE))
    picture, square = cut_out(picture, square, margin=3, block=BLOCK)
    (height, width), factor = size_of(picture), math.ceil(SIZE / square.side)
    around = resize(picture, (factor * height, factor * width))
    replayed = resize(_pasted(guess, square.rescaled(factor), around), (height, width))
    misfit = picture - replayed
    if quality := find_quality(picture):
        misfit += unexplained(picture, replayed, quality) - to_grey(misfit)
    residual, seen = (crop(x, square, SIZE) for x in (misfit, replayed))
    return Evidence((residual, 0.1 * (seen - seen.mean((1, 2), keepdim=True))), guess, scale)


def from_passband(passband: Passband, square: Square, guess: Tensor, scale: float) -> Evidence:
    """A mask passes some frequencies far better than others, and the refiner cannot know which."""
    light, slope = guess, torch.ones(())
    if passband.is_linear:
        light, lit = to_linear(guess), guess.clamp(_DARKEST, 1)
        slope = (to_display(to_linear(lit) + 0.02) - lit) / 0.02
    side = min(round(square.side), SIZE)
    scene = _pasted(resize(light, (side, side)), square, passband.light)
    first, second = (crop(x, square, SIZE) * slope for x in passband.corrections(scene, _CAUTIONS))
    return Evidence((first, second), guess, scale)


def _pasted(face: Tensor, square: Square, around: Tensor) -> Tensor:
    matrix, size = inverse(square.matrix(face.shape[-1])), size_of(around)
    inside = warp(torch.ones(1, *size_of(face)), matrix, size, cv2.BORDER_CONSTANT) > 0.4
    return warp(face, matrix, size).where(inside, around)

"""Random changes that make a few thousand faces go further."""

import math

import cv2
import numpy as np
import torch
from torch import Tensor

from lineament.faces.alignment import Square
from lineament.pixels import from_array, size_of, to_grey, to_rgb, warp

Rng = np.random.Generator


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def one_of[Choice](rng: Rng, shares: dict[Choice, float]) -> Choice:
    return list(shares)[rng.choice(len(shares), p=list(shares.values()))]


def pick(count: int, rng: Rng, held_out: bool) -> int:
    """A random index; the last fortieth of any set is held out for validation."""
    border = count - max(count // 40, 1)
    return int(rng.integers(border, count) if held_out else rng.integers(border))


def recolour(face: Tensor, rng: Rng) -> Tensor:
    """Another exposure, white balance, contrast and saturation; sometimes grey."""
    if rng.random() < 0.6:
        gains = np.exp(rng.normal(-0.04, 0.12) + rng.normal(0, 0.035, 3))
        grey = to_grey(face)
        face = grey + (face - grey) * rng.uniform(0.75, 1.2)
        face = face * torch.from_numpy(gains).float()[:, None, None] + rng.normal(0, 0.025)
    if rng.random() < 0.08:
        face = to_rgb(to_grey(face))
    return face.clamp(0, 1)


def misalign(face: Tensor, rng: Rng, amount: float) -> Tensor:
    """The face as a finder would frame it; an amount of 1 is a good finder's error."""
    size = size_of(face)
    shift = complex(*rng.normal(0, 0.008 * amount, 2))
    scale, turn = math.exp(rng.normal(0, 0.02 * amount)), rng.normal(0, 0.02 * amount)
    matrix = Square.whole(size).moved(shift, scale, turn).matrix(size[0])
    # A little wider, narrower or askew, it is someone else's.
    stretch = rng.normal(0, 0.02, 2)
    matrix[0] += *stretch, -stretch.sum() * (size[0] - 1) / 2
    return warp(face, matrix, size, cv2.BORDER_REFLECT)


def smooth_field(rng: Rng, size: int, cells: int, channels: int = 1) -> Tensor:
    """Gaussian noise of about unit size that changes `cells` times across the picture."""
    coarse = rng.standard_normal((cells, cells, channels), np.float32)
    return from_array(cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC))


def shading(rng: Rng, size: int) -> Tensor:
    """Light that falls away from some point near the middle, as it does behind a mask."""
    axis = torch.linspace(-1, 1, size)
    x, y = rng.normal(0, 0.25, 2)
    across, down = rng.uniform(0, 1.5, 2)
    return torch.exp(-across * (axis - x) ** 2 - down * (axis[:, None] - y) ** 2)[None]

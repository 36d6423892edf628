"""How much light reaches the sensor from each direction."""

import numpy as np
import torch
from torch import Tensor

from lineament.faces.alignment import Square, inverse, transform
from lineament.pixels import blur, resize, size_of

MAP_SIZE = 64
_TERMS = 4
_BRIGHT_QUANTILE = 0.75
_PORTRAIT = np.array([0, 0.13, -0.71, -1.02])
"""The same fit to the training faces: portraits are brightest in the middle by themselves."""


def from_white(light: Tensor) -> Tensor:
    """From the solved light of an evenly lit white scene."""
    small = blur(resize(light.mean(0, keepdim=True), (MAP_SIZE, MAP_SIZE)), 2)
    return (small / small.max().clamp_min(1e-20)).clamp(0, 1)


def from_faces(scenes: list[tuple[Tensor, Square]]) -> Tensor:
    """From the solved light of many captures, and where a face is in each.

    What surrounds a face differs from capture to capture, but the shading is the same in all. It
    is fitted as a Gaussian to the brighter parts of each face's square, since dark parts may be
    hair or clothes, with an exposure of its own for each capture.
    """
    places, levels, owners = [], [], []
    for number, (light, square) in enumerate(scenes):
        size = size_of(light)
        small = resize(light.mean(0, keepdim=True), (MAP_SIZE, MAP_SIZE))[0].flatten().numpy()
        in_square = transform((_places() + 0.5) * size[::-1] - 0.5, inverse(square.matrix(1)))
        inside = np.abs(in_square).max(1) < 0.42
        places.append(_places()[inside])
        levels.append(
            np.log(small[inside].clip(0.005 * small[inside].max()))
            - _terms(in_square[inside]) @ _PORTRAIT
        )
        owners.append(np.full(inside.sum(), number))
    place, level = np.concatenate(places), np.concatenate(levels)
    design = np.hstack([_terms(place), np.eye(len(scenes))[np.concatenate(owners)]])
    weight = np.ones(len(level))
    for _ in range(40):  # Quantile regression, by reweighted least squares.
        fit = np.linalg.lstsq(design * weight[:, None], level * weight)[0]
        error = level - design @ fit
        weight = np.sqrt(
            np.where(error > 0, _BRIGHT_QUANTILE, 1 - _BRIGHT_QUANTILE) / (np.abs(error) + 0.02)
        )
    # Beyond where any face was, the fit is a guess, so its last known value stands.
    surface = _terms(_places().clip(place.min(0), place.max(0))) @ fit[:_TERMS]
    return torch.from_numpy(np.exp(surface - surface.max())).float().reshape(1, MAP_SIZE, MAP_SIZE)


def _places() -> np.ndarray:
    """(n, 2): x and y of the map's pixels, from −0.5 to 0.5."""
    axis = (np.arange(MAP_SIZE) + 0.5) / MAP_SIZE - 0.5
    return np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)


def _terms(places: np.ndarray) -> np.ndarray:
    return np.hstack([places, places**2])

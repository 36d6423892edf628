"""Searching for faces, and placing them precisely, with the project's own network."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lineament.faces.alignment import Points, Square, crop, mirror_points, transform
from lineament.networks.batching import alone_on
from lineament.networks.landmarks import SIDES, WINDOW, LandmarkNetwork
from lineament.pixels import Size, resize, size_of, to_rgb

_SIDE = 72
"""A face's square within the network's window, when it is placed."""
_SCALE_STEP = 1.6
_CANDIDATE = 0.3
_TILE, _OVERLAP = 1280, 160


@dataclass(frozen=True, eq=False)
class Detection:
    square: Square
    points: Points
    score: float
    """From 0 to 1."""


@dataclass(frozen=True, eq=False)
class Tile:
    """A part of a picture at some scale."""

    pixels: Tensor
    to_picture: Points
    """(2, 3): from the tile's pixels to the picture's."""


def tiles(picture: Tensor, scale: float) -> Iterator[Tile]:
    """The rescaled picture in overlapping parts, so that a search takes bounded memory."""
    height, width = size_of(picture)
    size: Size = max(round(height * scale), 1), max(round(width * scale), 1)
    scaled = resize(picture, size)
    down, across = height / size[0], width / size[1]
    for top in range(0, max(size[0] - _OVERLAP, 1), _TILE - _OVERLAP):
        for left in range(0, max(size[1] - _OVERLAP, 1), _TILE - _OVERLAP):
            matrix = [[across, 0, (left + 0.5) * across - 0.5], [0, down, (top + 0.5) * down - 0.5]]
            yield Tile(scaled[:, top : top + _TILE, left : left + _TILE], np.array(matrix))


def search(network: LandmarkNetwork, picture: Tensor, smallest: float) -> list[Detection]:
    """Rough candidates, for squares from `smallest` pixels to larger than the picture."""
    found = []
    side = smallest
    while side < 1.6 * min(size_of(picture)):
        for tile in tiles(picture, SIDES[0] / side):
            height, width = size_of(tile.pixels)
            # A margin lets it see faces at the edge; sizes must be multiples of 16.
            margin = (16, 16 + -width % 16, 16, 16 + -height % 16)
            logits, points = _run(network, F.pad(to_rgb(tile.pixels)[None], margin, "replicate"))
            peaks = (logits == F.max_pool2d(logits, 3, 1, 1)) & (logits.sigmoid() > _CANDIDATE)
            for logit, place in zip(logits[peaks], points[peaks].double().numpy(), strict=True):
                found.append(_detection(transform(place - 16, tile.to_picture), logit))
        side *= _SCALE_STEP
    return distinct(found)


def look(network: LandmarkNetwork, picture: Tensor, square: Square) -> Detection:
    """The face in or near a square: the mean answer of the central cells, and of their mirror."""
    view = square.moved(shift=0.06j, scale=WINDOW / _SIDE)  # Centred on the five points.
    pixels = to_rgb(crop(picture, view, WINDOW))
    logits, cells = _run(network, torch.stack([pixels, pixels.flip(2)]))
    logits, points = logits[:, 5:7, 5:7], cells[:, 5:7, 5:7].mean((1, 2)).double().numpy()
    handles = points[1, :4:-1] * (-1, 1) + (WINDOW - 1, 0)
    mean = (points[0] + np.vstack([mirror_points(points[1, :5], WINDOW), handles])) / 2
    return _detection(transform(mean, view.matrix(WINDOW)), logits.mean())


def place(network: LandmarkNetwork, picture: Tensor, square: Square) -> Detection:
    """Look again from each answer, until the square settles."""
    for _ in range(4):
        found = look(network, picture, square)
        moved = (
            abs(found.square.centre - square.centre) + abs(found.square.across - square.across) / 2
        )
        square = found.square
        if moved < 0.02 * square.side or found.score < 0.02:
            break
    return found


def distinct(found: list[Detection]) -> list[Detection]:
    """The best of each group of detections that lie on one face."""
    kept: list[Detection] = []
    for one in sorted(found, key=lambda detection: -detection.score):
        if not any(same_face(one, other) for other in kept):
            kept.append(one)
    return kept


def same_face(a: Detection, b: Detection) -> bool:
    return math.dist(a.points.mean(0), b.points.mean(0)) < 0.25 * max(a.square.side, b.square.side)


def _run(network: LandmarkNetwork, pictures: Tensor) -> tuple[Tensor, Tensor]:
    with alone_on(device := network.out.weight.device):
        logits, points = network(pictures.clamp(0, 1).to(device))
        return logits.cpu(), points.cpu()


def _detection(points: Points, logit: Tensor) -> Detection:
    return Detection(Square.from_handles(points[5:]), points[:5], float(logit.sigmoid()))

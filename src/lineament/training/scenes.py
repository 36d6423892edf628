"""Small synthetic scenes, with and without a face, for the landmark network."""

import math

import cv2
import numpy as np
import torch
from torch import Tensor

from lineament.faces.alignment import Points, Square, crop, inverse, transform
from lineament.networks.landmarks import WINDOW
from lineament.networks.refiner import SIZE
from lineament.physics import Jpeg
from lineament.pixels import blur, from_array, resize, to_grey, to_rgb, warp
from lineament.solvers.wiener import develop
from lineament.training.faces import FaceSet
from lineament.training.variation import Rng, log_uniform, recolour, shading, smooth_field

_SHAPE = (WINDOW, WINDOW)


def clutter(faces: FaceSet, rng: Rng) -> Tensor:
    """A picture with no face that the network should answer to."""
    kind = rng.random()
    if kind < 0.07:
        return torch.full((3, *_SHAPE), float(rng.choice([0, 0, 1, rng.random()])))
    if kind < 0.37:
        return _blotches(rng)
    if kind < 0.55:
        return _shapes(rng)
    face = faces.draw(rng)[0]
    side = int(rng.integers(40, 72))
    if kind < 0.62:  # A head with its features shuffled.
        cells = face[:, 96:208, 72:184].unfold(1, 28, 28).unfold(2, 28, 28).flatten(1, 2)
        mixed = (
            cells[:, rng.permutation(16)].unflatten(1, (4, 4)).transpose(2, 3).reshape(3, 112, 112)
        )
        face[:, 96:208, 72:184] = blur(mixed, 3).rot90(int(rng.choice([1, 3])), (1, 2))
        return crop(face, Square(127.5 + 127.5j, rng.uniform(150, 330)), WINDOW)
    if kind < 0.72:  # Part of a face that is far too large.
        square = Square(complex(*rng.uniform(70, 186, 2)), side).moved(turn=rng.normal(0, 0.5))
        return crop(face, square, WINDOW)
    # Hair, collars and whatever was behind the person, tiled by mirroring.
    edge, along = rng.choice([0, SIZE - 48]), rng.integers(SIZE - 150)
    strip = face[:, edge : edge + 48, along : along + 150]
    if rng.random() < 0.5:
        strip = face[:, along : along + 150, edge : edge + 48].mT
    square = Square(75 + 24j, side * 1.8).moved(
        turn=rng.integers(4) * math.pi / 2 + rng.normal(0, 0.2)
    )
    return warp(strip, square.matrix(WINDOW), _SHAPE, cv2.BORDER_REFLECT)


def _blotches(rng: Rng) -> Tensor:
    """Noise of several sizes, often streaked or half black: what a solver leaves of darkness."""
    cells, fall = log_uniform(rng, 3, 24), rng.uniform(0.2, 0.8)
    field = sum(
        fall**octave * smooth_field(rng, WINDOW, min(round(cells * 2**octave), WINDOW))
        for octave in range(3)
    ) + float(rng.choice([0, 0.3, 1])) * smooth_field(rng, WINDOW, round(cells), 3)
    stretch = (
        Square(47.5 + 47.5j, WINDOW).moved(turn=rng.normal(0, 0.4) * rng.integers(2)).matrix(WINDOW)
    )
    stretch[:, rng.choice([0, 0, 1])] *= rng.choice([1, rng.uniform(0.25, 1)])
    field = warp(field, stretch, _SHAPE, cv2.BORDER_REFLECT)
    level = log_uniform(rng, 0.005, 0.3)
    return develop(level * (field + rng.uniform(-0.7, 2.5)), level * rng.random())


def _shapes(rng: Rng) -> Tensor:
    """Overlapping blobs, boxes and lines, some of them the colour of skin."""
    canvas = np.full((*_SHAPE, 3), rng.integers(256), np.uint8)
    for _ in range(int(log_uniform(rng, 3, 60))):
        tint = (1, 0.75, 0.62) if rng.random() < 0.3 else rng.uniform(0.6, 1, 3)
        colour = (rng.uniform(0, 255) * np.array(tint)).tolist()
        start, end = rng.integers(-10, WINDOW + 10, (2, 2)).tolist()
        radii = [int(log_uniform(rng, 2, 32)) for _ in range(2)]
        kind = rng.random()
        if kind < 0.1:  # Fingers, folds, slats.
            for copy in range(int(rng.integers(2, 6))):
                ends = np.add([start, end], (0, copy * (radii[0] + 2))).tolist()
                cv2.line(canvas, ends[0], ends[1], colour, radii[0], cv2.LINE_AA)
        elif kind < 0.6:
            cv2.ellipse(canvas, start, radii, rng.uniform(0, 180), 0, 360, colour, -1, cv2.LINE_AA)
        elif kind < 0.8:
            cv2.rectangle(canvas, start, np.add(start, radii).tolist(), colour, -1)
        else:
            cv2.line(canvas, start, end, colour, int(rng.integers(1, 8)), cv2.LINE_AA)
    return from_array(canvas) * (1 + 0.15 * smooth_field(rng, WINDOW, int(rng.integers(3, 16))))


def paste(
    scene: Tensor, face: Tensor, points: Points, square: Square, rng: Rng
) -> tuple[Tensor, Points]:
    """The scene with a face in `square`: all of it, a tight crop or a soft cut-out."""
    side = round(square.side)
    axis = (torch.arange(side) + 0.5) / side - 0.5
    # The outline is turned and moved, so that it does not give the square away.
    place = (axis + 1j * axis[:, None] - complex(*rng.normal(0, 0.04, 2))) * np.exp(
        1j * rng.normal(0, 0.3)
    )
    kind = rng.random()
    if kind < 0.5:
        reach = torch.hypot(
            place.real / rng.uniform(0.33, 0.55), place.imag / rng.uniform(0.42, 0.6)
        )
        alpha = ((1 - reach) / rng.uniform(0.03, 0.2)).clamp(0, 1)
    else:
        half = 1 if kind < 0.7 else rng.uniform(0.26, 0.48)
        alpha = ((place.real.abs() < half) & ((place.imag - 0.05).abs() < half * 1.15)).float()
    layer = torch.cat([resize(face, (side, side)) * alpha, alpha[None]])
    layer = warp(layer, inverse(square.matrix(side)), _SHAPE, cv2.BORDER_CONSTANT)
    return layer[:3] + scene * (1 - layer[3:]), transform(points, square.matrix(SIZE))


def cut_off(scene: Tensor, square: Square, rng: Rng) -> Tensor:
    """As if the picture ended near the face: beyond that, its edge is repeated."""
    reach = square.side * rng.uniform(0.14, 0.6, 4) * (1, 1, 1.3, 1.3)
    left, right, top, bottom = np.where(rng.random(4) < 0.6, reach, WINDOW)
    x, y = square.centre.real, square.centre.imag + 0.08 * square.side
    place = np.arange(WINDOW)
    columns = place.clip(int(x - left), int(x + right)).clip(0, WINDOW - 1)
    rows = place.clip(int(y - top), int(y + bottom)).clip(0, WINDOW - 1)
    return scene[:, rows][:, :, columns]


def spoil(scene: Tensor, side: float, rng: Rng) -> Tensor:
    """A quick stand-in for both cameras, for a scene whose faces are `side` pixels across."""
    scene = recolour(scene, rng) * (log_uniform(rng, 0.35, 1) if rng.random() < 0.25 else 1)
    kind = rng.random()
    if kind < 0.25:
        light = scene.square() * (shading(rng, WINDOW) if rng.random() < 0.5 else 1)
        level = log_uniform(rng, 0.02, 0.22) * (float(light.mean()) + 0.005)
        noise = sum(smooth_field(rng, WINDOW, int(log_uniform(rng, 8, WINDOW)), c) for c in (1, 3))
        scene = develop(blur(light, rng.uniform(0.3, 1.3)) + level * noise, level * rng.random())
    elif kind < 0.8:
        small = min(round(WINDOW * log_uniform(rng, 14, 80) / side), WINDOW)
        scene = resize(scene, (small, small))
        if rng.random() < 0.6:
            noise = from_array(rng.standard_normal((small, small, 3), np.float32))
            scene = blur(scene, rng.uniform(0.1, 0.7)) + log_uniform(rng, 0.004, 0.04) * noise
            scene = Jpeg(int(rng.integers(35, 95)))(scene)
        scene = resize(scene, _SHAPE)
    return to_rgb(to_grey(scene) if rng.random() < 0.12 else scene).clamp(0, 1)

"""An aligned face, set into a made-up scene: for simulation, training and evaluation."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lineament.faces.alignment import Square, inverse
from lineament.pixels import Size, blur, fit, resize, size_of, to_display, to_grey, warp

Rng = np.random.Generator


def in_scene(face: Tensor, size: Size, side: float, rng: Rng) -> tuple[Tensor, Square]:
    """The face, off centre and turned, with its own edges drawn out into a cluttered scene."""
    square = off_centre(size, side, rng)
    ground = blur(laid(face, square, size, cv2.BORDER_REPLICATE), side / 16)
    ground = (ground + cluttered(torch.full((3, *size), 0.5), 30, (0.1, 0.9), rng)) / 2
    return over(face, square, ground), square


def off_centre(size: Size, side: float, rng: Rng) -> Square:
    """Turned by up to 12°, and moved by up to half of the room that it has."""
    right, down = rng.uniform(-0.25, 0.25, 2) * (np.array(size[::-1]) - side)
    square = Square(Square.whole(size).centre + complex(right, down), side)
    return square.moved(turn=np.radians(rng.uniform(-12, 12)))


def cluttered(ground: Tensor, count: int, levels: tuple[float, float], rng: Rng) -> Tensor:
    """With so many rectangles, from a thirty-second to ten thirty-seconds of its width."""
    ground, size = ground.clone(), np.array(size_of(ground))
    for _ in range(count):
        down, across = (rng.uniform(1, 10, 2) * size[1] / 32).astype(int).clip(0, size)
        top, left = rng.integers(size - (down, across) + 1)
        colour = torch.from_numpy(rng.uniform(*levels, (3, 1, 1))).float()
        ground[:, top : top + down, left : left + across] = colour
    return ground


def lit_room(size: Size, rng: Rng, wall: float = 0.25, rectangles: int = 40) -> Tensor:
    """In sRGB: a wall of this light, with coloured rectangles on it."""
    return to_display(cluttered(torch.full((3, *size), wall), rectangles, (0.05, 0.45), rng))


def hung(picture: Tensor, field: Size, room: Tensor) -> Tensor:
    """The room, with the whole picture as large as fits into a field in its middle."""
    down, across = (np.subtract(size_of(room), field) // 2).tolist()
    margins = across, across, down, down
    cover, shown = (F.pad(fit(x, field), margins) for x in (torch.ones_like(picture[:1]), picture))
    return (room if len(picture) == 3 else to_grey(room)).lerp(shown, cover)


def laid(face: Tensor, square: Square, size: Size, border: int) -> Tensor:
    side = round(square.side)
    return warp(resize(face, (side, side)), inverse(square.matrix(side)), size, border)


def over(face: Tensor, square: Square, ground: Tensor) -> Tensor:
    size = size_of(ground)
    cover = laid(torch.ones_like(face[:1]), square, size, cv2.BORDER_CONSTANT).clamp(0, 1)
    return ground.lerp(laid(face, square, size, cv2.BORDER_REPLICATE), cover).clamp(0, 1)

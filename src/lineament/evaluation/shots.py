"""A face before a camera: what it records, with the truth that results are scored by."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np
import torch
from torch import Tensor

from lineament.cameras.burst import BurstCamera
from lineament.cameras.distant import DistantCamera
from lineament.cameras.lensless import LenslessCamera
from lineament.faces.alignment import Square, inverse
from lineament.files.pictures import Source, from_memory
from lineament.networks.refiner import SIZE
from lineament.pixels import Size, blur, resize, size_of, stretch, warp

Rng = np.random.Generator
_SPAN = 2
"""A scene around an unaligned face is so many of its squares wide."""


@dataclass(frozen=True, eq=False)
class Shot:
    """One face, recorded once.

    Attributes:
        frames: One picture or capture, or a burst of them.
        truth: The aligned face, as this camera's light shows it.
        camera: What restoring is told, if it is lensless.
        square: Where the face is in the first frame's scene; None if that is the aligned face.
        is_informed: The baseline may know the camera's noise; else it is the method `linear`.
        by_detector: Results and truth are each aligned by YuNet, and a missed face scores 0.
    """

    frames: list[Source]
    truth: Tensor | None = None
    camera: LenslessCamera | None = None
    square: Square | None = None
    is_informed: bool = True
    by_detector: bool = False

    @property
    def shown(self) -> Tensor:
        """The first frame, as it can be looked at."""
        first = self.frames[0]
        assert isinstance(first, Tensor | np.ndarray)
        return stretch(from_memory(first)) if self.camera else from_memory(first)


class Condition(Protocol):
    @property
    def lensless(self) -> LenslessCamera | None:
        """What restoring is told."""

    def shoot(self, face: Tensor, rng: Rng, unaligned: bool = False) -> Shot:
        """From an aligned face; `unaligned` moves and turns it within a larger scene."""


@dataclass(frozen=True)
class Ordinary:
    """A camera with a lens.

    Attributes:
        camera: Made for each face, given how many of its squares the scene is wide.
        colours: What the sensor makes of the face, which is then the truth.
        frames: How many of a burst's are kept; None for all.
    """

    camera: Callable[[int, Rng], DistantCamera | BurstCamera]
    colours: Callable[[Tensor], Tensor] = lambda face: face
    frames: int | None = None
    lensless = None

    def shoot(self, face: Tensor, rng: Rng, unaligned: bool = False) -> Shot:
        scene, square, span = face, None, _SPAN if unaligned else 1
        if unaligned:
            scene, square = in_scene(face, (span * SIZE, span * SIZE), SIZE, rng)
        capture = self.camera(span, rng).capture(self.colours(scene), rng)
        frames: list[Source] = list(capture[: self.frames]) if capture.dim() == 4 else [capture]
        square = square and square.rescaled(capture.shape[-1] / scene.shape[-1])
        return Shot(frames, self.colours(face), square=square)


@dataclass(frozen=True)
class Masked:
    """The scene is the sensor's size, so an unaligned face is smaller."""

    lensless: LenslessCamera

    def shoot(self, face: Tensor, rng: Rng, unaligned: bool = False) -> Shot:
        size = self.lensless.scene_size
        scene, square = in_scene(face, size, 0.7 * min(size), rng) if unaligned else (face, None)
        return Shot([self.lensless.capture(resize(scene, size), rng)], face, self.lensless, square)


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
        down, across = (rng.uniform(1, 10, 2) * size[1] / 32).astype(int)
        top, left = rng.integers(size - (down, across) + 1)
        colour = torch.from_numpy(rng.uniform(*levels, (3, 1, 1))).float()
        ground[:, top : top + down, left : left + across] = colour
    return ground


def laid(face: Tensor, square: Square, size: Size, border: int) -> Tensor:
    side = round(square.side)
    return warp(resize(face, (side, side)), inverse(square.matrix(side)), size, border)


def over(face: Tensor, square: Square, ground: Tensor) -> Tensor:
    size = size_of(ground)
    cover = laid(torch.ones_like(face[:1]), square, size, cv2.BORDER_CONSTANT).clamp(0, 1)
    return ground.lerp(laid(face, square, size, cv2.BORDER_REPLICATE), cover).clamp(0, 1)

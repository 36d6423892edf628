"""An ordinary camera that takes many frames of a scene that moves."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from lineament.cameras.distant import DistantCamera
from lineament.physics import VideoCodec
from lineament.pixels import size_of, warp

Pose = tuple[float, float, float]
"""Right and down, as shares of the scene's width; and degrees of turn."""
STILL: Pose = 0, 0, 0


@dataclass(frozen=True)
class Shake:
    """The first frame is unmoved; each other is moved at random, by up to so much."""

    frames: int
    shift: float
    turn: float

    def __call__(self, rng: np.random.Generator) -> Iterator[Pose]:
        yield STILL
        for _ in range(self.frames - 1):
            turn, right, down = rng.uniform(-1, 1, 3) * (self.turn, self.shift, self.shift)
            yield right, down, turn


@dataclass(frozen=True)
class Sway:
    """Sines of these amplitudes, at these radians a frame. The middle frame is unmoved."""

    frames: int
    amplitudes: Pose
    rates: tuple[float, float, float]

    def __call__(self, rng: np.random.Generator) -> Iterator[Pose]:
        for time in range(-(self.frames // 2), math.ceil(self.frames / 2)):
            right, down, turn = np.sin(np.multiply(self.rates, time)) * self.amplitudes
            yield right, down, turn


@dataclass(frozen=True)
class BurstCamera:
    """Frames of one scene.

    Attributes:
        camera: What takes each frame.
        path: Gives the scene's pose in each.
        codec: What the frames go through together.
    """

    camera: DistantCamera
    path: Callable[[np.random.Generator], Iterable[Pose]]
    codec: VideoCodec | None = None

    def capture(self, scene: Tensor, rng: np.random.Generator) -> Tensor:
        """(T, C, h, w), with the unmoved frame first."""
        (height, width), poses, taken = size_of(scene), [], []
        for right, down, turn in self.path(rng):
            poses.append((right, down, turn))
            motion = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), turn, 1).astype(
                float
            )
            motion[:, 2] += np.multiply((right, down), width)
            moved = warp(scene, motion, (height, width), cv2.BORDER_REFLECT)
            taken.append(self.camera.capture(moved, rng))
        frames = self.codec(torch.stack(taken)) if self.codec else torch.stack(taken)
        first = poses.index(STILL)
        return frames[[first, *(number for number in range(len(poses)) if number != first)]]

"""The ordinary camera, far from the face."""

import io
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor

from lineament.cameras.sensor import Sensor
from lineament.errors import SettingsError
from lineament.pixels import Size, from_array, resize, size_of, to_bytes, warp


@dataclass(frozen=True)
class Decimate:
    """y = R x Cᵀ: Gaussian blur, then Pillow's bicubic resize, one matrix per axis."""

    scene_size: Size
    size: Size
    blur: float = 0.0
    """Standard deviation, in output pixels."""

    @cached_property
    def _matrices(self) -> list[Tensor]:
        return [self._axis(*lengths) for lengths in zip(self.scene_size, self.size, strict=True)]

    def _axis(self, before: int, after: int) -> Tensor:
        if not self.blur:
            return resize(torch.eye(before)[None], (after, before))[0]
        place = torch.arange(before)
        offsets = (place[:, None] - place) / (self.blur * before / after)
        weights = torch.exp(-0.5 * offsets.clamp(-6, 6) ** 2)  # The clamp keeps out denormals.
        return resize((weights / weights.sum(1, keepdim=True))[None], (after, before))[0]

    def forward(self, scene: Tensor) -> Tensor:
        rows, columns = (matrix.to(scene) for matrix in self._matrices)
        return rows @ scene @ columns.T

    def adjoint(self, picture: Tensor) -> Tensor:
        rows, columns = (matrix.to(picture) for matrix in self._matrices)
        return rows.T @ picture @ columns


@dataclass(frozen=True)
class DistantCamera:
    """picture = jpeg(sensor(decimate(blur(scene)))), all on sRGB values.

    Attributes:
        size: Height and width of the picture.
        blur: Standard deviation of the lens's blur, in picture pixels.
        sensor: Noise and depth.
        jpeg: Quality from 1 to 100; None for no compression.
    """

    size: Size
    blur: float = 0.0
    sensor: Sensor = field(default_factory=lambda: Sensor(bits=8))
    jpeg: int | None = None

    def __post_init__(self) -> None:
        if min(self.size) < 1:
            raise SettingsError(f"the size must be at least one pixel, not {self.size}")
        if not self.blur >= 0:
            raise SettingsError(f"blur must not be negative, not {self.blur}")
        if self.jpeg is not None and not 1 <= self.jpeg <= 100:
            raise SettingsError(f"JPEG quality must be from 1 to 100, not {self.jpeg}")

    def capture(self, scene: Tensor, rng: np.random.Generator) -> Tensor:
        light = Decimate(size_of(scene), self.size, self.blur).forward(scene)
        picture = self.sensor.read(light, rng)
        return picture if self.jpeg is None else compress(picture, self.jpeg)


@dataclass(frozen=True)
class BurstCamera:
    """Frames of a scene that moves a little; the first shows it as it is.

    Attributes:
        camera: What takes each frame.
        frames: How many.
        shift: The largest movement each way, as a share of the scene's width.
        turn: The largest rotation, in degrees.
    """

    camera: DistantCamera
    frames: int = 16
    shift: float = 6 / 256
    turn: float = 2.0

    def capture(self, scene: Tensor, rng: np.random.Generator) -> Tensor:
        """(frames, C, h, w)"""
        height, width = size_of(scene)
        frames = [self.camera.capture(scene, rng)]
        for _ in range(self.frames - 1):
            centre, turn = ((width - 1) / 2, (height - 1) / 2), rng.uniform(-self.turn, self.turn)
            motion = cv2.getRotationMatrix2D(centre, turn, 1).astype(float)
            motion[:, 2] += rng.uniform(-self.shift, self.shift, 2) * width
            moved = warp(scene, motion, (height, width), cv2.BORDER_REFLECT)
            frames.append(self.camera.capture(moved, rng))
        return torch.stack(frames)


def compress(picture: Tensor, quality: int) -> Tensor:
    """The picture after a round trip through JPEG."""
    stream = io.BytesIO()
    levels = to_bytes(picture)
    image = Image.fromarray(levels[..., 0] if len(picture) == 1 else levels)
    image.save(stream, "JPEG", quality=quality)
    return from_array(np.asarray(Image.open(stream)))

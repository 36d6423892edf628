"""A face before a camera: what it records, with the truth that results are scored by."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from torch import Tensor

from lineament.cameras.burst import BurstCamera
from lineament.cameras.distant import DistantCamera
from lineament.cameras.lensless import LenslessCamera
from lineament.faces.alignment import Square
from lineament.faces.staging import in_scene, lit_room, off_centre, over
from lineament.files.pictures import Source, from_memory
from lineament.networks.refiner import SIZE
from lineament.pixels import resize, size_of, stretch

Rng = np.random.Generator
_FILLS = 0.7
"""Of a mask's field, where a face must be found in it."""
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
        is_averaged: The baseline is the mean of the registered frames; else the first, enlarged.
    """

    frames: list[Source]
    truth: Tensor | None = None
    camera: LenslessCamera | None = None
    square: Square | None = None
    is_informed: bool = True
    by_detector: bool = False
    is_averaged: bool = True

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
        is_averaged: As for `Shot`.
    """

    camera: Callable[[int, Rng], DistantCamera | BurstCamera]
    colours: Callable[[Tensor], Tensor] = lambda face: face
    frames: int | None = None
    is_averaged: bool = True
    lensless = None

    def shoot(self, face: Tensor, rng: Rng, unaligned: bool = False) -> Shot:
        scene, square, span = face, None, _SPAN if unaligned else 1
        if unaligned:
            scene, square = in_scene(face, (span * SIZE, span * SIZE), SIZE, rng)
        capture = self.camera(span, rng).capture(self.colours(scene), rng)
        frames: list[Source] = list(capture[: self.frames]) if capture.dim() == 4 else [capture]
        square = square and square.rescaled(capture.shape[-1] / scene.shape[-1])
        return Shot(frames, self.colours(face), square=square, is_averaged=self.is_averaged)


@dataclass(frozen=True)
class Masked:
    """The scene is the sensor's size, so an unaligned face is smaller."""

    lensless: LenslessCamera

    def shoot(self, face: Tensor, rng: Rng, unaligned: bool = False) -> Shot:
        size = self.lensless.scene_size
        scene, square = in_scene(face, size, _FILLS * min(size), rng) if unaligned else (face, None)
        return Shot([self.lensless.capture(resize(scene, size), rng)], face, self.lensless, square)


@dataclass(frozen=True)
class Staged:
    """Any lensless camera, with a face in its field that restoring must find.

    Attributes:
        lensless: With its own noise.
        wall: The light of the rest of the scene.
        rectangles: How many hang on that wall.
    """

    lensless: LenslessCamera
    wall: float = 0.0
    rectangles: int = 0

    def shoot(self, face: Tensor, rng: Rng, unaligned: bool = False) -> Shot:
        camera, size = self.lensless, self.lensless.scene_size
        side = _FILLS * min(size) * (camera.setup.field or 1)
        square = (
            off_centre(size, side, rng) if unaligned else Square(Square.whole(size).centre, side)
        )
        ground = lit_room(camera.room_size or size, rng, self.wall, self.rectangles)
        down, across = np.subtract(size_of(ground), size) / 2
        capture = camera.capture(
            over(face, square.rescaled(1, -complex(across, down)), ground), rng
        )
        pitch = 1 if camera.setup.readout.bayer in (None, "none") else 2
        return Shot([capture], face, camera, square.rescaled(pitch), is_informed=False)

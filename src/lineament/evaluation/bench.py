"""The bench conditions: a lensless camera as people build it, and its files as they save them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from lineament.cameras.flat import bowl
from lineament.cameras.lensless import LenslessCamera
from lineament.cameras.loading import lensless_camera
from lineament.cameras.masks import diffuser_psf
from lineament.evaluation.shots import Rng, Shot
from lineament.faces.alignment import Square
from lineament.faces.staging import lit_room, off_centre, over
from lineament.physics import Convolve, Sensor
from lineament.physics.convolution import rescale
from lineament.pixels import to_array, to_bytes, to_display, to_linear

SENSOR, _SCENE = (240, 320), (480, 640)
_FACE, _ELECTRONS, _EXPOSURE, _WHITE = 140, 100_000, 0.8, 4095


@dataclass(frozen=True, eq=False)
class Bench:
    """Restoring is told nothing but the PSF's file.

    Attributes:
        black_level: In counts, in capture and PSF.
        wall: The light of the rest of the scene.
        rectangles: How many hang on that wall.
        srgb: Capture and PSF are saved as 8-bit sRGB.
        corner_gain: Of the sensor, over that in its middle.
        nearer: How many times as large the true PSF is as the saved one.
    """

    black_level: int = 0
    wall: float = 0.0
    rectangles: int = 0
    srgb: bool = False
    corner_gain: float = 1.0
    nearer: float = 1.0
    psf: Tensor = field(default_factory=lambda: diffuser_psf(SENSOR))

    @cached_property
    def saved_psf(self) -> NDArray[np.uint8] | NDArray[np.uint16]:
        return self._saved(self.psf)

    @cached_property
    def lensless(self) -> LenslessCamera:
        return lensless_camera(self.saved_psf)

    def shoot(self, face: Tensor, rng: Rng, unaligned: bool = False) -> Shot:
        square = (
            off_centre(SENSOR, _FACE, rng)
            if unaligned
            else Square(Square.whole(SENSOR).centre, _FACE)
        )
        optics = Convolve(rescale(self.psf, self.nearer).clamp_min(0), SENSOR, _SCENE)
        wall = lit_room(_SCENE, rng, self.wall, self.rectangles)
        in_room = square.rescaled(1, -complex(*optics.corner[::-1]))
        light = optics(to_linear(over(face, in_room, wall)))
        capture = self._saved(Sensor(_ELECTRONS).read(light / light.max(), rng))
        return Shot([capture], face, self.lensless, square, is_informed=False, by_detector=True)

    def _saved(self, light: Tensor) -> NDArray[np.uint8] | NDArray[np.uint16]:
        light = light * bowl(SENSOR, self.corner_gain)
        light = (_EXPOSURE * light / light.max()).clamp_min(0)
        if self.srgb:
            return to_bytes(to_display(light))
        return ((to_array(light) * _WHITE).round() + self.black_level).astype(np.uint16)

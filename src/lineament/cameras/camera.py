"""What every camera is: an operator, noise and an encoding."""

from typing import Protocol

import numpy as np
from torch import Tensor

from lineament.physics import Operator, Sensor


class Camera(Protocol):
    """capture = encoding(sensor(optics(light(scene)))), for simulating and for solving alike."""

    @property
    def optics(self) -> Operator: ...

    @property
    def sensor(self) -> Sensor: ...

    def light(self, scene: Tensor) -> Tensor:
        """The values that the optics mix, from an sRGB scene."""

    def capture(self, scene: Tensor, rng: np.random.Generator) -> Tensor:
        """What it stores of an sRGB scene."""

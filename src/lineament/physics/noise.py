"""What a sensor adds to the light that reaches it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from lineament.errors import SettingsError
from lineament.pixels import blur

_GAUSSIAN_ELECTRONS = 1000  # Above this count Poisson's skew is under 0.03.


@dataclass(frozen=True)
class Sensor:
    """y = quantise(Poisson(electrons · x) / electrons + Normal(0, read_noise²)).

    Attributes:
        electrons: Electrons per pixel at a value of 1; None for no shot noise.
        read_noise: Standard deviation, as a fraction of white.
        bits: Depth of the converter, which clips to 0…1; None keeps floating point.
        grain: The read noise is smoothed by a Gaussian of this many pixels, at the same strength.
    """

    electrons: float | None = None
    read_noise: float = 0.0
    bits: int | None = None
    grain: float = 0.0

    def __post_init__(self) -> None:
        if self.electrons is not None and not self.electrons > 0:
            raise SettingsError(f"electrons must be positive, not {self.electrons}")
        if not self.read_noise >= 0:
            raise SettingsError(f"noise must not be negative, not {self.read_noise}")
        if self.bits is not None and not 1 <= self.bits <= 16:
            raise SettingsError(f"bits must be from 1 to 16, not {self.bits}")

    def read(self, light: Tensor, rng: np.random.Generator) -> Tensor:
        """Gradients pass through the noise's strength, and straight through rounding."""

        def normal() -> Tensor:
            return torch.from_numpy(rng.standard_normal(light.shape, np.float32)).to(light)

        if self.electrons is not None:
            expected = light.clamp_min(0) * self.electrons
            spread, noise = expected.clamp_min(1e-6).sqrt(), normal()
            if (few := expected < _GAUSSIAN_ELECTRONS).any():
                mean = expected.detach()[few]
                counts = torch.from_numpy(rng.poisson(mean.cpu().numpy())).to(light)
                noise[few] = (counts - mean) / spread.detach()[few]
            light = (expected + spread * noise) / self.electrons
        if self.read_noise:
            noise = normal()
            if self.grain:
                planes = noise.reshape(-1, 1, *noise.shape[-2:])
                noise = torch.cat([blur(plane, self.grain) for plane in planes]).view(noise.shape)
                noise = noise / noise.std()
            light = light + self.read_noise * noise
        if self.bits is not None:
            levels = 2**self.bits - 1
            light = light.clamp(0, 1)
            light = (light.detach() * levels).round() / levels + (light - light.detach())
        return light
